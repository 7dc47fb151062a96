package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.TELLING_ON_HOST;
import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.DeviceMemory.LARGE_SEGMENT;
import static dev.headroom.trace.DeviceMemory.SMALL_SEGMENT;

import dev.headroom.trace.DeviceMemory;
import java.util.Comparator;
import java.util.Optional;

/** What is lost between the blocks that stay. On a GPU, 8 MiB arrays go two to a segment of 20, and so cost 10 each. */
record Stranding(String device, GrowthRate rate) {

    private boolean isOnHost() {
        return device.equals(DeviceMemory.CPU);
    }

    /** Whether each half of the growth has filled a segment, so that the waste of one can be told from its filling. */
    private boolean canBeTold() {
        return rate.total().bytes() > (isOnHost() ? TELLING_ON_HOST : 3 * segment());
    }

    /** Whether blocks of this size leave a twentieth of a segment over, and it is too early to tell if that is lost. */
    boolean isInDoubt() {
        return !isOnHost() && segment() % block() > segment() / 20 && !canBeTold();
    }

    private long block() {
        Increment latest = rate.increments().get(rate.increments().size() - 1);
        return Math.max(1, latest.bytes() / Math.max(1, latest.handles()));
    }

    private long segment() {
        return block() <= MIB ? SMALL_SEGMENT : LARGE_SEGMENT;
    }

    /** The part of the room, half at least, that this growth can use, going by the least that was stranded in each half of it. */
    double usableShare(History history) {
        if (!canBeTold()) {
            return 1;
        }
        long from = rate.began().records();
        long to = rate.total().at().records();
        Optional<Reading> early =
                history.between(from, (from + to) / 2).min(Comparator.comparingLong(this::strandedIn));
        Optional<Reading> late =
                history.between((from + to) / 2 + 1, Long.MAX_VALUE).min(Comparator.comparingLong(this::strandedIn));
        if (early.isEmpty() || late.isEmpty()) {
            return 1;
        }
        double stranded = (double) (strandedIn(late.get()) - strandedIn(early.get()))
                / Math.max(
                        (to - from) / 4,
                        late.get().at().records() - early.get().at().records());
        double grown = (double) (rate.total().bytes() - rate.increments().get(0).bytes()) / Math.max(1, to - from);
        return stranded <= 0 || grown <= 0 ? 1 : grown / (grown + Math.min(grown, stranded));
    }

    /** On the host, all that is resident besides tensors counts. */
    private long strandedIn(Reading reading) {
        return reading.device(device)
                .map(memory -> isOnHost() ? reading.step().host().rss() - memory.allocated() : memory.idle())
                .orElse(0L);
    }
}
