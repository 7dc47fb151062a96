package dev.headroom.plan;

import dev.headroom.plan.Script.Request;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile.Part;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Optional;

/** What a cure would make of a step that ran without it. */
public enum Relief {
    NONE,
    /** Each result is freed once its block has done with it, or else as the backward passes it. */
    ACTIVATIONS,
    /** Besides, all that the backward needs and the optimizer's state are off the device until they are used. */
    OFFLOAD;

    /** How many allocations and frees an operation's hidden result is taken to stay in use for. */
    private static final int MOMENTS_IN_USE = 8;

    /** An operation's backward needs its input and its result. */
    private static final int BROUGHT_BACK_AT_ONCE = 2;

    Script applyTo(Script script, Kind kind) {
        if (this == NONE) {
            return script;
        }
        List<Request> made = script.requests().stream()
                .filter(Relief::isOfABlock)
                .sorted(Comparator.comparingLong(Request::from))
                .toList();
        BlockCalls calls = new BlockCalls(made);
        LongSummaryStatistics forward = made.stream().mapToLong(Request::from).summaryStatistics();
        LongSummaryStatistics backward = script.requests().stream()
                .filter(request -> request.from() > 0 && request.place().phase() == Phase.BACKWARD)
                .mapToLong(Request::from)
                .summaryStatistics();
        boolean keepsSaved = this == ACTIVATIONS && kind == Kind.TRAIN;
        double savedShare = keepsSaved ? savedShare(made) : 0;
        List<Request> changed = new ArrayList<>();
        for (Request request : script.requests()) {
            if (!isOfABlock(request)) {
                changed.add(besideBlocks(request, savedShare));
            } else if (keepsSaved && !request.spare()) {
                changed.add(
                        request.isArray() && backward.getCount() > 0
                                ? request.freedAt(mirror(request.from(), forward, backward))
                                : request);
            } else if (request.isArray()) {
                long lastUse = calls.lastUse(request);
                changed.add(lastUse == 0 ? request : request.freedAt(lastUse + 1));
            } else {
                changed.add(this == OFFLOAD ? request.freedAt(request.from() + MOMENTS_IN_USE) : request);
            }
        }
        if (this == OFFLOAD && kind == Kind.TRAIN) {
            broughtBack(made, forward, backward).ifPresent(changed::add);
        }
        return new Script(script, changed);
    }

    private static boolean isOfABlock(Request request) {
        return request.part() == Part.ACTIVATION
                && request.from() > 0
                && !request.place().block().isEmpty();
    }

    private static double savedShare(List<Request> made) {
        List<Request> kept = made.stream().filter(request -> request.to() == 0).toList();
        return (double) kept.stream()
                        .filter(request -> !request.spare())
                        .mapToLong(Request::total)
                        .sum()
                / Math.max(1, kept.stream().mapToLong(Request::total).sum());
    }

    /** Activations without a block stand for the rest of a forward that stopped, which is taken to be like its start. */
    private Request besideBlocks(Request request, double savedShare) {
        if (request.part() == Part.ACTIVATION && request.from() > 0) {
            return request.times(
                    (long) Math.ceil(request.count() * savedShare) + (savedShare == 0 && request.count() == 1 ? 1 : 0));
        }
        return this == OFFLOAD && request.part() == Part.OPTIMIZER ? request.times(0) : request;
    }

    /** A backward goes through the forward's operations in reverse. */
    private static long mirror(long moment, LongSummaryStatistics forward, LongSummaryStatistics backward) {
        double fromTheEnd = (double) (forward.getMax() - moment + MOMENTS_IN_USE)
                / (forward.getMax() - forward.getMin() + MOMENTS_IN_USE);
        return Math.max(moment, backward.getMin() + Math.round(fromTheEnd * (backward.getMax() - backward.getMin())))
                + 1;
    }

    private static Optional<Request> broughtBack(
            List<Request> made, LongSummaryStatistics forward, LongSummaryStatistics backward) {
        return made.stream()
                .filter(request -> request.power() > 0 && (request.to() == 0 || request.to() > forward.getMax()))
                .max(Comparator.comparingLong(Request::bytes))
                .map(largest -> new Request(
                        largest.bytes(),
                        BROUGHT_BACK_AT_ONCE,
                        largest.power(),
                        largest.powerInLength(),
                        Part.TEMPORARY,
                        largest.place(),
                        false,
                        backward.getCount() > 0 ? backward.getMin() : forward.getMax() + MOMENTS_IN_USE,
                        backward.getCount() > 0 ? backward.getMax() + 1 : 0,
                        false,
                        false));
    }
}
