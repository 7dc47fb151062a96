package dev.headroom.rules.leak;

import dev.headroom.ledger.Progress;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What a rate is counted in. */
enum Unit {
    STEP("a", "step", Progress::train),
    VALIDATION_BATCH("a", "validation batch", Progress::eval),
    FORWARD("a", "forward", Progress::eval),
    REQUEST("a", "request", Progress::predict),
    EPOCH("an", "epoch", Progress::epochs),
    LOAD("a", "load", Progress::loads),
    BACKWARD("a", "backward pass", Progress::backwards),
    ROLLOUT("a", "forward", Progress::rollouts),
    TICK("per", "measurement", Progress::ticks);

    final String noun;
    final String each;

    @SuppressWarnings("ImmutableEnumChecker") // A reference to a getter.
    private final ToLongFunction<Progress> counter;

    Unit(String article, String noun, ToLongFunction<Progress> counter) {
        this.noun = noun;
        each = article + " " + noun;
        this.counter = counter;
    }

    /** Loads or epochs if there is an increment for each, else the kind of step that they came with. */
    static Unit of(List<Increment> increments) {
        Progress from = increments.get(0).at();
        Progress to = increments.get(increments.size() - 1).at();
        int gaps = increments.size() - 1;
        if (to.steps() == from.steps()) {
            return Stream.of(LOAD, BACKWARD, ROLLOUT)
                    .filter(unit -> unit.between(from, to) > 0)
                    .findFirst()
                    .orElse(TICK);
        }
        return Stream.of(LOAD, EPOCH)
                .filter(unit -> Math.abs(unit.between(from, to) - gaps) <= gaps / 4)
                .findFirst()
                .orElseGet(() -> commonestStep(increments));
    }

    /** Forwards in most steps, as of a teacher or of an agent that acts, are part of those steps. */
    static Unit commonestStep(List<Increment> increments) {
        Progress from = increments.get(0).at();
        Progress to = increments.get(increments.size() - 1).at();
        long withTraining = IntStream.range(1, increments.size())
                .filter(i -> STEP.between(
                                increments.get(i - 1).at(), increments.get(i).at())
                        > 0)
                .count();
        if (2 * withTraining >= increments.size()) {
            return STEP;
        }
        return Stream.of(to.epochs() > 0 ? VALIDATION_BATCH : FORWARD, REQUEST)
                .filter(unit -> unit.between(from, to) > 0)
                .max(Comparator.comparingLong(unit -> unit.between(from, to)))
                .orElse(withTraining > 0 ? STEP : TICK);
    }

    /** Whether the log numbers them. */
    boolean isStep() {
        return compareTo(REQUEST) <= 0;
    }

    long at(Progress progress) {
        return counter.applyAsLong(progress);
    }

    long between(Progress from, Progress to) {
        return at(to) - at(from);
    }
}
