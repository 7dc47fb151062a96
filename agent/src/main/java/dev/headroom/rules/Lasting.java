package dev.headroom.rules;

import dev.headroom.trace.Census;
import dev.headroom.trace.Inquiry;
import dev.headroom.trace.Step;
import java.util.function.ToLongFunction;

/**
 * The part of a step's figure that outlasts the requests. Once steps have overlapped, the figure itself rises and falls
 * with the load, and only a census can tell. One is taken at each new height, which a healthy server soon stops reaching.
 */
final class Lasting {
    private static final int STEPS_PER_WATCHFUL_CENSUS = 8;

    /** Below the height of the last rush, a leak would otherwise grow unseen. */
    private static final long ROUTINE_MICROS = 10_000_000;

    private final Inquiry inquiry;
    private final long smallestRise;
    private final ToLongFunction<Census> ofCensus;
    private boolean overlapped;
    private long highest;
    private long value;
    private long staleSteps;
    private long readAt;

    Lasting(Inquiry inquiry, long smallestRise, ToLongFunction<Census> ofCensus) {
        this.inquiry = inquiry;
        this.smallestRise = smallestRise;
        this.ofCensus = ofCensus;
    }

    /** A rule is {@code watchful} while it follows a growth, which a falling load must not hide. */
    void see(Step step, long figure, boolean watchful) {
        overlapped = overlapped || inquiry.isAnotherThreadInAModel();
        if (!overlapped) {
            value = figure;
            return;
        }
        staleSteps++;
        if (isNewHeight(figure)
                || step.time() - readAt > ROUTINE_MICROS
                || (watchful && staleSteps >= STEPS_PER_WATCHFUL_CENSUS)) {
            inquiry.census().ifPresent(census -> {
                value = ofCensus.applyAsLong(census);
                highest = Math.max(highest, figure);
                staleSteps = 0;
                readAt = step.time();
            });
        }
    }

    private boolean isNewHeight(long figure) {
        return figure - highest >= Math.max(smallestRise, (highest - value) / 4);
    }

    long value() {
        return value;
    }

    boolean isFresh() {
        return staleSteps == 0;
    }
}
