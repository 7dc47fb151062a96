package dev.headroom.cure;

import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Step;
import java.util.HashMap;
import java.util.Map;

/** Says when a collection is worth its pause: a healthy run gets a few while it sets up, and then none. */
final class SweepSchedule {
    private static final long LEAST_BYTES = 64 * MIB;

    /** An array takes about a kibibyte of heap and native memory besides its tensor. */
    private static final long LEAST_ARRAYS = LEAST_BYTES / KIB;

    /** What the latest sweep left on each device. */
    private final Map<String, Long> kept = new HashMap<>();

    private final Map<String, Long> latest = new HashMap<>();
    private long keptArrays;

    private volatile boolean swept;
    private volatile boolean everSwept;
    private volatile boolean paidOff;

    /** Growth must match the live heap, which the pause grows with. Where it proved to be data, it must go on by half. */
    boolean isDue(Step step) {
        boolean justSwept = swept;
        swept = false;
        keptArrays = justSwept ? step.arrays() : keptArrays;
        boolean due = step.arrays() - keptArrays > Math.max(LEAST_ARRAYS, keptArrays);
        for (int i = 0; i < step.devices().size(); i++) {
            DeviceMemory device = step.devices().get(i);
            if (justSwept) {
                kept.put(device.name(), device.retained());
            }
            long before = kept.getOrDefault(device.name(), 0L);
            long affordable = Math.max(
                    LEAST_BYTES, Math.max(paidOff ? 0 : before / 2, step.host().heapLive()));
            // The low point is that of the step's start, and a leak has gone on since.
            Long previous = latest.put(device.name(), device.retained());
            long sinceLow = paidOff && previous != null ? Math.max(0, device.retained() - previous) : 0;
            due |= device.retained() + sinceLow - before
                    > Math.max(MIB, Math.min(affordable, device.room(step.host())));
        }
        return due;
    }

    /** A leak that is known need not pile up before the cure is first tried on it. */
    boolean isDue(Finding finding) {
        return !everSwept && finding.isWarning() && finding.rule().equals(RuleNames.LEAK);
    }

    void swept(long freed) {
        everSwept = true;
        paidOff = freed > LEAST_BYTES / 2;
        swept = true;
    }
}
