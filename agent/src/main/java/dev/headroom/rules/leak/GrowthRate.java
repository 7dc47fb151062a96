package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.INCREMENTS;
import static dev.headroom.rules.leak.LeakPolicy.ONE_OFF;
import static dev.headroom.rules.leak.LeakPolicy.SPEED_UP;

import dev.headroom.ledger.Progress;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToLongFunction;

/**
 * Growth that came in increments, without what came only once.
 *
 * @param total all the increments
 * @param recent those of the later half of the time, which took {@code length} units and give the rate
 * @param speedUp the bytes by which each step or tick adds more than the one before, or 0
 */
record GrowthRate(
        List<Increment> increments, Increment total, Increment recent, Unit unit, double length, double speedUp) {
    /** All that comes between two steps is one increment. Only where no step has come since does each tick count. */
    static Optional<GrowthRate> of(List<Increment> rises, Progress now) {
        List<Increment> byTurn = merge(rises, Progress::turn);
        List<Increment> sinceLastStep = merge(
                rises.stream()
                        .filter(rise -> now.inTick() && rise.at().turn() == now.turn())
                        .toList(),
                Progress::ticks);
        return Optional.of(byTurn.size() < INCREMENTS && sinceLastStep.size() >= INCREMENTS ? sinceLastStep : byTurn)
                .filter(increments -> !increments.isEmpty())
                .map(GrowthRate::measure);
    }

    private static List<Increment> merge(List<Increment> rises, ToLongFunction<Progress> key) {
        List<Increment> merged = new ArrayList<>();
        for (Increment rise : rises) {
            boolean joins = !merged.isEmpty()
                    && key.applyAsLong(merged.get(merged.size() - 1).at()) == key.applyAsLong(rise.at());
            merged.add(joins ? merged.remove(merged.size() - 1).plus(rise) : rise);
        }
        return merged;
    }

    private static GrowthRate measure(List<Increment> all) {
        List<Increment> increments = withoutOneOffs(all);
        List<Increment> window = laterHalf(increments);
        Unit unit = Unit.of(window);
        Increment total = sum(increments);
        Increment recent = window.size() == 1 ? total : sum(window.subList(1, window.size()));
        Progress from = window.get(0).at();
        // An increment that ends in a tick belongs to the step that follows.
        long ahead = unit.isStep() ? recent.at().stepsAhead() - from.stepsAhead() : 0;
        return new GrowthRate(
                increments,
                total,
                recent,
                unit,
                Math.max(1, unit.between(from, recent.at()) + ahead),
                speedUpOf(increments));
    }

    private static Increment sum(List<Increment> increments) {
        return increments.stream().reduce(Increment::plus).orElseThrow();
    }

    private static List<Increment> laterHalf(List<Increment> increments) {
        long middle = (recordsAt(increments, 0) + recordsAt(increments, increments.size() - 1)) / 2;
        int from = Math.max(0, increments.size() - INCREMENTS);
        while (from > 0 && recordsAt(increments, from - 1) >= middle) {
            from--;
        }
        return increments.subList(from, increments.size());
    }

    private static long recordsAt(List<Increment> increments, int index) {
        return increments.get(index).at().records();
    }

    /** A one-off is scaled down to the typical rate. It must stand out both for its size and for its time. */
    private static List<Increment> withoutOneOffs(List<Increment> increments) {
        Increment typical = increments.stream()
                .sorted(Comparator.comparingLong(Increment::weight))
                .toList()
                .get((increments.size() - 1) / 2);
        double[] rates = new double[increments.size()];
        Arrays.setAll(rates, i -> (double) increments.get(i).weight() / spanOf(increments, i));
        double typicalRate = Arrays.stream(rates).sorted().toArray()[(rates.length - 1) / 2];
        List<Increment> steady = new ArrayList<>(increments);
        int oneOffs = 0;
        for (int i = 0; i < rates.length; i++) {
            if (increments.get(i).weight() > ONE_OFF * typical.weight() && rates[i] > ONE_OFF * typicalRate) {
                steady.set(i, increments.get(i).times(typicalRate / rates[i]));
                oneOffs++;
            }
        }
        return oneOffs < INCREMENTS ? steady : increments;
    }

    /** In steps and ticks. The first is taken to be as long as the second. */
    private static long spanOf(List<Increment> increments, int index) {
        int end = Math.max(1, index);
        return increments.size() == 1 ? 1 : Math.max(1, recordsAt(increments, end) - recordsAt(increments, end - 1));
    }

    /** Each step may leave a copy of all that came before, as a cache that is extended by concat does. */
    private static double speedUpOf(List<Increment> increments) {
        int gaps = increments.size() - 1;
        double rate = 0;
        double middle = 0;
        double speedUp = 0;
        for (int quarter = 0; quarter < INCREMENTS && gaps >= INCREMENTS; quarter++) {
            int from = gaps * quarter / INCREMENTS;
            int to = gaps * (quarter + 1) / INCREMENTS;
            double span = Math.max(1, recordsAt(increments, to) - recordsAt(increments, from));
            double next = sum(increments.subList(from + 1, to + 1)).bytes() / span;
            if (next <= SPEED_UP * rate) {
                return 0;
            }
            speedUp = (next - rate) / (recordsAt(increments, from) + span / 2 - middle);
            middle = recordsAt(increments, from) + span / 2;
            rate = next;
        }
        return speedUp;
    }

    boolean recurs() {
        return increments.size() >= INCREMENTS;
    }

    Progress began() {
        return increments.get(0).at();
    }

    /** The records at which the increments that give the rate begin. */
    long recentFrom() {
        return laterHalf(increments).get(0).at().records();
    }

    long recentMiddle() {
        List<Increment> window = laterHalf(increments);
        return recordsAt(window, window.size() / 2);
    }

    double bytesPerRecord() {
        return (double) recent.bytes() / Math.max(1, total.at().records() - recentFrom());
    }

    /** Whether it grew with no step, forward or backward in between, as a dataset does while it is loaded. */
    boolean isOutsideSteps() {
        return unit != Unit.BACKWARD
                && unit != Unit.ROLLOUT
                && total.at().steps()
                        == increments.get(increments.size() / 4).at().steps();
    }

    /** Models are counted by themselves, and so are arrays in code that has no steps. */
    private boolean isPerItem(String item) {
        return recent.items() > 0 && (unit == Unit.TICK || (item.equals("model") && unit != Unit.LOAD));
    }

    private double bytesPerUnit(String item) {
        return recent.bytes() / (isPerItem(item) ? recent.items() : length);
    }

    /** {@code share} is the part of the growth that stays. */
    String bytesEach(String item, double share) {
        return Sizes.format(Math.round(share * bytesPerUnit(item)))
                + (isPerItem(item) ? " with each " + item : " " + unit.each);
    }

    /** Such as "3 arrays a step". */
    String countEach(ToLongFunction<Increment> figure, String noun) {
        double each = figure.applyAsLong(recent) / length;
        if (unit == Unit.TICK || increments.size() == 1 || each <= 0) {
            return Text.count(figure.applyAsLong(total), noun);
        }
        return each >= 0.75
                ? Text.count(Math.round(each), noun) + " " + unit.each
                : "1 " + noun + " every " + Text.count(Math.round(1 / each), unit.noun);
    }

    /** How many times the recent growth's time it takes to fill the room. */
    private double timesUntilFull(long room) {
        if (speedUp == 0) {
            return (double) room / recent.bytes();
        }
        double span = Math.max(1, total.at().records() - recentFrom());
        double rate = bytesPerRecord() + speedUp * span / 2;
        return (Math.sqrt(rate * rate + 2 * speedUp * room) - rate) / speedUp / span;
    }

    String forecast(long room, Progress now, String item) {
        long left = Math.max(1, (long) (timesUntilFull(room) * (isPerItem(item) ? recent.items() : length)));
        return unit.isStep() && !isPerItem(item)
                ? "near " + unit.noun + " " + (unit.at(now) + left)
                : "after " + Text.count(left, "more " + (isPerItem(item) ? item : unit.noun));
    }

    private Unit stepUnit() {
        return unit.isStep() ? unit : Unit.commonestStep(increments);
    }

    /** The kind that {@link #fullAtStep} counts, or "". */
    String kindOfStep() {
        return switch (stepUnit()) {
            case STEP -> Kind.TRAIN.toString();
            case REQUEST -> Kind.PREDICT.toString();
            case VALIDATION_BATCH, FORWARD -> Kind.EVAL.toString();
            default -> "";
        };
    }

    /** 0 where there are no steps to count in. */
    long fullAtStep(long room, Progress now) {
        Unit step = stepUnit();
        double stepsPerUnit =
                (double) step.between(began(), total.at()) / Math.max(1, unit.between(began(), total.at()));
        return step.isStep() ? step.at(now) + Math.max(1, (long) (timesUntilFull(room) * length * stepsPerUnit)) : 0;
    }
}
