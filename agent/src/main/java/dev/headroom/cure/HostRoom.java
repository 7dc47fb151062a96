package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.HostProbe;
import dev.headroom.probe.NativeCures;
import java.util.concurrent.atomic.AtomicLong;

/** What the cures may fill of the host. The kernel kills where an allocator would refuse, so a part stays free. */
final class HostRoom {
    /** For what the JVM and native libraries take between two readings. */
    private static final long MOST_SPARED = 512 * MIB;

    private static final int SPARED_SHARE = 16;

    /** Pages that glibc gives back cost a fault each when they are needed again. */
    private static final long LEAST_WORTH_A_TRIM = 16 * MIB;

    private final HostProbe host;
    private final AtomicLong ceilingWhenTrimmed = new AtomicLong(Long.MAX_VALUE / 2);

    HostRoom(HostProbe host) {
        this.host = host;
    }

    /** It may be negative. */
    long left() {
        return host.limit() == 0 ? Long.MAX_VALUE / 4 : host.freshRoom() - spared();
    }

    long spared() {
        return Math.min(MOST_SPARED, host.limit() / SPARED_SHARE);
    }

    /** The most that CPU tensors may take. If that is less than they {@code want}, glibc first gives back what it has kept since it last did. */
    long ceilingFor(long want) {
        long ceiling = NativeCures.allocated(Allocators.CPU) + left();
        long atBest = ceilingWhenTrimmed.accumulateAndGet(ceiling, Math::max);
        // A process that is past its limit without any tensor gains nothing.
        if (Math.max(0, ceiling) < want
                && atBest > 0
                && atBest - ceiling > Math.max(LEAST_WORTH_A_TRIM, spared() / 2)) {
            NativeCures.trimMalloc();
            ceiling = NativeCures.allocated(Allocators.CPU) + left();
            ceilingWhenTrimmed.set(ceiling);
        }
        return Math.max(0, ceiling);
    }
}
