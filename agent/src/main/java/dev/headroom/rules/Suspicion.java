package dev.headroom.rules;

import dev.headroom.trace.Census;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Watches a figure that keeps rising: takes a census when it first looks wrong, and has lines noted from then on. */
final class Suspicion {
    private static final int RISES_TO_SUSPECT = 3;
    private static final int RISES_TO_JUDGE = 3;
    private static final int RECORDS_TO_CALM_DOWN = 100;

    private final Inquiry inquiry;
    private final Staircase floors;
    private final long suspiciousGrowth;
    private final long[] steps = new long[Kind.values().length];
    private @Nullable Start start;
    private long judgeAt;
    private long flatRecords;

    /** How things stood when the suspicion arose. */
    record Start(Census census, long rises, long growth, long time, List<Long> steps) {}

    Suspicion(Inquiry inquiry, long smallestRise, long suspiciousGrowth) {
        this.inquiry = inquiry;
        this.suspiciousGrowth = suspiciousGrowth;
        floors = new Staircase(smallestRise);
    }

    /** Returns whether the figure has now risen often enough, since the first census, for a second one. */
    boolean isRipe(Step step, long value) {
        steps[step.kind().ordinal()] = step.step();
        if (!floors.add(value)) {
            if (start != null && floors.rises() < start.rises - 1) {
                drop();
            } else if (start != null && ++flatRecords == RECORDS_TO_CALM_DOWN) {
                inquiry.suspect(this, false);
            }
            return false;
        }
        if (start == null) {
            if (floors.rises() >= RISES_TO_SUSPECT && floors.growth() >= suspiciousGrowth) {
                inquiry.census().ifPresent(census -> begin(step, census));
            }
            return false;
        }
        flatRecords = 0;
        inquiry.suspect(this, judgeAt - floors.rises() <= 2 * RISES_TO_JUDGE);
        return floors.rises() >= judgeAt;
    }

    private void begin(Step step, Census census) {
        start = new Start(
                census,
                floors.rises(),
                floors.growth(),
                step.time(),
                Arrays.stream(steps).boxed().toList());
        judgeAt = floors.rises() + RISES_TO_JUDGE;
        flatRecords = 0;
        inquiry.suspect(this, true);
    }

    Optional<Start> start() {
        return Optional.ofNullable(start);
    }

    long stepsSince(Start since, Kind kind) {
        return steps[kind.ordinal()] - since.steps.get(kind.ordinal());
    }

    long rises() {
        return floors.rises();
    }

    long growth() {
        return floors.growth();
    }

    /** The evidence is not yet enough. Waits for a third as much again, so that censuses stay few. */
    void postpone() {
        judgeAt = floors.rises() + Math.max(RISES_TO_JUDGE, floors.rises() / 3);
    }

    /** The growth so far is explained, or reported. Only further growth counts. */
    void settle() {
        floors.rebase();
        drop();
    }

    private void drop() {
        start = null;
        inquiry.suspect(this, false);
    }
}
