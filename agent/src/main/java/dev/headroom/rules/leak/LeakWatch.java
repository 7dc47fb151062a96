package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.FLAT_STEPS;
import static dev.headroom.rules.leak.LeakPolicy.INCREMENTS;
import static dev.headroom.trace.RuleNames.HANDLE_LEAK;
import static dev.headroom.trace.RuleNames.LEAK;

import dev.headroom.ledger.Progress;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.leak.Verdict.Nature;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Limit;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Follows one subject, and keeps its finding up to date from the first statement until it ends or is withdrawn. */
final class LeakWatch {
    /** It is judged anew after growth by this share, and whenever it pauses. A finding that has bytes is kept fresher. */
    private static final int COARSE = 16;

    private static final int FINE = 128;

    private final Findings findings;
    private final String name;
    private @Nullable Growth growth;
    private long judgedHigh;
    private long tolerance;
    private @Nullable Verdict stated;
    private @Nullable Verdict found;
    private String grownOn = "";
    private String device = "";
    private boolean warned;
    private boolean ended;
    private long mostBytes;

    LeakWatch(Findings findings, String name) {
        this.findings = findings;
        this.name = name;
    }

    boolean isStated() {
        return stated != null;
    }

    /** Takes the latest reading. {@code floor} is the subject's size when it is empty, if that is known. */
    Growth advance(Subject subject, long weight, OptionalLong floor, Reading reading) {
        Growth next =
                GrowthDetector.next(growth == null ? Growth.from(floor.orElse(weight)) : growth, weight, reading.at());
        growth = next;
        Verdict verdict = stated;
        if (next.state() == Growth.State.FREED) {
            judgedHigh = next.high();
            tolerance = 0;
            found = null;
            freed(next);
        } else if (verdict != null && !ended && hasLevelledOff(verdict, next, subject, reading)) {
            withdraw("the growth levelled off" + (verdict.rule().equals(LEAK) ? " at " + Sizes.format(mostBytes) : ""));
        }
        return next;
    }

    /** For a figure that may have counted garbage. A finding that rested on that is still to be withdrawn. */
    void takeFallForCorrection(long weight) {
        if (growth != null
                && weight < growth.high()
                && (stated == null || 2 * (weight - growth.floor()) >= growth.height())) {
            growth = Growth.from(Math.min(growth.floor(), weight));
            judgedHigh = 0;
        }
    }

    /** Garbage stays a fault when it stops coming, unless it only came during set-up, or is freed as fast as it comes. */
    private static boolean hasLevelledOff(Verdict verdict, Growth growth, Subject subject, Reading reading) {
        if (verdict.nature() == Nature.SET_UP) {
            return reading.at().steps() - growth.highAt().steps() >= INCREMENTS;
        }
        return growth.state() == Growth.State.LEVEL
                && (verdict.nature() == Nature.GROWTH
                        || (verdict.nature() == Nature.SCOPED_FAULT
                                && subject.arrivedAt(reading) > growth.highAt().records() + FLAT_STEPS / 2));
    }

    /** What had piled up is gone. A warning stays on record, unless it is all freed again and again. */
    private void freed(Growth fallen) {
        Verdict verdict = stated;
        if (verdict == null) {
            return;
        }
        boolean isSawtooth = fallen.falls() >= 2 && verdict.nature() != Nature.FAULT;
        boolean isInTensors = !device.equals(Finding.HEAP)
                && !(device.equals(Finding.HOST) && verdict.rule().equals(LEAK));
        boolean isFault = verdict.nature() == Nature.FAULT || verdict.nature() == Nature.SCOPED_FAULT;
        if (!isSawtooth && (isFault || (warned && isInTensors))) {
            ended = true;
            findings.end(verdict.rule(), device, name);
        } else {
            withdraw(isSawtooth ? "it is freed again and again, and gets no larger" : "it was freed");
        }
    }

    /** The rate, if it has moved enough to be judged again. */
    Optional<GrowthRate> rateIfDue(Subject subject, GrowthContext context) {
        Growth now = Objects.requireNonNull(growth);
        boolean isDue = now.high() - judgedHigh > (now.state() == Growth.State.GROWING ? tolerance : 0);
        return now.rises() > 0 && (isDue || context.failed()) && subject.mayBeNotable(now.height())
                ? GrowthRate.of(context.history().increments(subject::figureIn), context.now())
                : Optional.empty();
    }

    Growth growth() {
        return Objects.requireNonNull(growth);
    }

    /** What it finds is kept for {@link #publish}, so that leaks which are found together know of each other. */
    void judge(Subject subject, GrowthRate rate, GrowthContext context) {
        judgedHigh = growth().high();
        grownOn = subject.device();
        found = subject.judge(rate, growth(), isStated() && !ended, context).orElse(null);
        Verdict latest = found != null && !found.waits() ? found : stated;
        tolerance = rate.total().weight() / (latest != null && latest.rule().equals(LEAK) ? FINE : COARSE);
    }

    /** {@code all} are the run's watches, since every leak on a device takes from the same room. */
    void publish(Progress now, Supplier<Stream<LeakWatch>> all) {
        Verdict verdict = found;
        if (verdict == null || verdict.waits()) {
            return;
        }
        found = null;
        if (verdict.rule().equals(HANDLE_LEAK) && isNamedByALeak(verdict)) {
            return;
        }
        double others = all.get()
                .filter(other -> other != this && other.grownOn.equals(grownOn))
                .mapToDouble(other -> other.bytesPerRecordBeside(verdict))
                .sum();
        state(verdict.beside(others), now);
    }

    private boolean isNamedByALeak(Verdict verdict) {
        return (stated == null || ended)
                && findings.names(LEAK, verdict.advice().lines());
    }

    /**
     * A note may be of a cache that fills, and another manager may yet close, so neither counts against a forecast. Nor does
     * what has stopped.
     */
    private double bytesPerRecordBeside(Verdict other) {
        Verdict latest = found != null ? found : ended ? null : stated;
        return latest != null
                        && latest.warns()
                        && latest.rate().recurs()
                        && (latest.mayClose().isEmpty() || latest.mayClose().equals(other.mayClose()))
                        && growth().state() != Growth.State.LEVEL
                        && growth().highAt().records() > other.rate().recentFrom()
                ? latest.bytesPerRecord()
                : 0;
    }

    /** No step has followed what may have been set-up. */
    void runEnded(Progress now) {
        if (stated != null
                && !ended
                && stated.nature() == Nature.SET_UP
                && stated.rule().equals(LEAK)
                && now.steps() == growth().highAt().steps()) {
            state(stated.asWarning(), now);
        }
    }

    private void state(Verdict verdict, Progress now) {
        if (stated != null && !stated.rule().equals(verdict.rule())) {
            withdraw("it is now reported as " + verdict.rule());
        }
        stated = verdict;
        ended = false;
        warned |= verdict.warns();
        mostBytes = Math.max(mostBytes, verdict.bytes());
        device = verdict.rule().equals(HANDLE_LEAK) ? Finding.HOST : grownOn;
        Draft draft = verdict.advice().draft(verdict.rule(), device, name).warnIf(warned);
        GrowthRate rate = verdict.rate();
        if (verdict.rule().equals(HANDLE_LEAK)) {
            draft.says(
                    mostBytes,
                    "arrays or managers pile up with next to no tensor memory behind them: "
                            + rate.countEach(Increment::handles, "object"));
        } else if (verdict.share() == 0) {
            draft.says(mostBytes, growsBy(verdict, 1) + ", which cure=leaks frees as it piles up")
                    .relieved();
        } else if (rate.increments().size() == 1) {
            draft.says(mostBytes, device + " holds " + Sizes.format(mostBytes) + " that one load left behind");
        } else {
            forecast(draft, verdict, now);
        }
        findings.report(draft);
    }

    private void forecast(Draft draft, Verdict verdict, Progress now) {
        GrowthRate rate = verdict.rate();
        long room = verdict.room().times(1 / verdict.share()).bytes();
        boolean isKnown = room < Room.UNLIMITED && rate.recent().bytes() > 0;
        Limit.Condition condition = !verdict.mayClose().isEmpty()
                ? Limit.Condition.STAYS_OPEN
                : warned ? Limit.Condition.NONE : Limit.Condition.GOES_ON;
        String when = isKnown
                ? verdict.room()
                        .limit()
                        .forecast(
                                condition,
                                rate.forecast(room, now, verdict.advice().item()))
                : "";
        draft.says(mostBytes, growsBy(verdict, verdict.share()) + when + "; " + Sizes.format(mostBytes) + " so far")
                .fullAtStep(
                        warned && isKnown ? rate.fullAtStep(room, now) : 0, warned && isKnown ? rate.kindOfStep() : "");
    }

    private String growsBy(Verdict verdict, double share) {
        String what =
                switch (device) {
                    case Finding.HEAP -> "the heap that collections leave";
                    case Finding.HOST -> "native memory on the host";
                    default -> device;
                };
        return what
                + (verdict.rate().speedUp() > 0 ? " grows ever faster, lately by " : " grows by ")
                + verdict.rate().bytesEach(verdict.advice().item(), share);
    }

    void withdraw(String reason) {
        if (stated != null) {
            findings.clear(stated.rule(), device, name, reason);
        }
        stated = null;
        warned = false;
        mostBytes = 0;
    }
}
