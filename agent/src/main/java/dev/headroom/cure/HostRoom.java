package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.HostProbe;

/** What the cures may fill of the host. The kernel kills where an allocator would refuse, so a part stays free. */
final class HostRoom {
    /** For what the JVM and native libraries take between two readings. */
    private static final long MOST_SPARED = 512 * MIB;

    private static final int SPARED_SHARE = 16;

    private HostRoom() {}

    /** It may be negative. */
    static long of(HostProbe host) {
        return host.limit() == 0 ? Long.MAX_VALUE / 4 : host.freshRoom() - spared(host);
    }

    static long spared(HostProbe host) {
        return Math.min(MOST_SPARED, host.limit() / SPARED_SHARE);
    }
}
