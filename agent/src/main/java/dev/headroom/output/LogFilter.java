package dev.headroom.output;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.concurrent.TimeUnit;

/** Chooses the records that get a line in the log. */
final class LogFilter {
    private static final int FIRST_STEPS = 3;
    private static final long LEAST_GAP_MICROS = TimeUnit.SECONDS.toMicros(1);
    private static final long SIGN_OF_LIFE_MICROS = TimeUnit.HOURS.toMicros(1);

    /** Memory has really changed when it has passed the highest line so far by this share, and by this much. */
    private static final int CHANGE_SHARE = 10;

    private static final long LEAST_CHANGE = 16 * MIB;

    private final long every;
    private final long[] latestStep = new long[Kind.values().length];
    private final Heights logged = new Heights();
    private long loggedAt;
    private boolean hasSteps;

    /** With {@code every} 0, the first steps of each kind get a line, and then each real change and one an hour. */
    LogFilter(long every) {
        this.every = every;
    }

    boolean wants(TraceRecord record) {
        if (record instanceof Step step) {
            hasSteps |= step.kind() != Kind.TICK;
            return every > 0 ? passesAMultiple(step) : isNews(step);
        }
        return record.isEssential() || record instanceof CheckpointEnd || record instanceof Checkpoint;
    }

    /** A record may stand for many fast requests. Ticks between steps would only repeat what the steps say. */
    private boolean passesAMultiple(Step step) {
        int kind = step.kind().ordinal();
        boolean passes = step.step() / every > latestStep[kind] / every;
        latestStep[kind] = step.step();
        return passes && !(step.kind() == Kind.TICK && hasSteps);
    }

    private boolean isNews(Step step) {
        long gap = step.time() - loggedAt;
        boolean wanted = (step.kind() != Kind.TICK && step.step() <= FIRST_STEPS)
                || gap >= SIGN_OF_LIFE_MICROS
                || (gap >= LEAST_GAP_MICROS && logged.arePassedBy(step, CHANGE_SHARE, LEAST_CHANGE));
        if (wanted) {
            loggedAt = step.time();
            logged.raiseTo(step);
        }
        return wanted;
    }
}
