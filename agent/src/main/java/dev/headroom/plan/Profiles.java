package dev.headroom.plan;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Workspaces;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps, of a run's records, what the peak and the planner need. */
public final class Profiles implements Consumer<TraceRecord> {
    private static final int RECENT_REQUESTS = 128;
    private static final int MAX_DEVICES = 64;

    private final Map<Kind, OfKind> kinds = new EnumMap<>(Kind.class);
    private final Map<String, Profile> highest = new HashMap<>();
    private final Map<String, Workspaces> workspaces = new HashMap<>();
    private final Deque<Step> requests = new ArrayDeque<>();
    private int threads = 1;
    private int evaluationsInARow;
    private boolean evaluatesInEachStep;

    /** The steps of one kind. */
    static final class OfKind {
        /** The run's very first, in which gradients and optimizer state are made. */
        @Nullable
        Profile first;

        /** The earliest of those with the longest rows, and so before a leak could grow. One without a search if there is any. */
        @Nullable
        Profile typical;

        /** At a batch other than the typical one's. */
        @Nullable
        Profile other;

        List<List<Long>> longest = List.of();
        List<List<Long>> largest = List.of();

        /** The axes after the first in which the first input has changed. */
        final Set<Integer> varyingAxes = new HashSet<>();
    }

    @Override
    public void accept(TraceRecord record) {
        if (record instanceof Profile profile) {
            see(profile);
        } else if (record instanceof Step step) {
            seeInputs(step.kind(), step.inputs());
            if (step.kind() == Kind.TRAIN) {
                evaluatesInEachStep = evaluationsInARow == 1;
                evaluationsInARow = 0;
            } else if (step.kind() == Kind.EVAL) {
                evaluationsInARow++;
            }
            if (step.kind() == Kind.PREDICT && !step.phases().isEmpty()) {
                countThreads(step);
            }
        }
    }

    private void see(Profile profile) {
        if (highest.size() < MAX_DEVICES) {
            highest.merge(profile.device(), profile, (best, next) -> next.peak() >= best.peak() ? next : best);
            workspaces.merge(
                    profile.device(), profile.workspaces(), (most, next) -> next.bytes() > most.bytes() ? next : most);
        }
        if (profile.batch() == 0 || profile.kind() == Kind.TICK || profile.offloaded()) {
            return;
        }
        seeInputs(profile.kind(), profile.inputs());
        OfKind kind = of(profile.kind());
        kind.first = profile.step() == 1 && kind.first == null && !profile.searched() ? profile : kind.first;
        Profile typical = kind.typical;
        if (typical == null || isBetter(profile, typical)) {
            kind.typical = profile;
            kind.other = typical != null && typical.batch() != profile.batch() ? typical : kind.other;
        } else if (profile.batch() != typical.batch() && !profile.stopped() && !profile.searched()) {
            kind.other = profile;
        }
    }

    /** Of two runs, the one to plan from comes first, so that their order does not matter. */
    public static final Comparator<Profiles> BEST_FIRST = Comparator.comparing(
            run -> Planner.KINDS.stream()
                    .flatMap(kind -> Stream.ofNullable(run.of(kind).typical))
                    .findFirst()
                    .orElse(null),
            Comparator.nullsLast(Comparator.comparing(Profile::stopped)
                    .thenComparingLong(profile -> -perRow(profile.inputs()))
                    .thenComparingLong(profile -> -profile.batch())));

    private static boolean isBetter(Profile next, Profile best) {
        if (!next.stopped() && !best.stopped() && next.searched() != best.searched()) {
            return best.searched();
        }
        long longer = perRow(next.inputs()) - perRow(best.inputs());
        return next.stopped()
                ? best.stopped() && next.peak() > best.peak()
                : best.stopped() || longer > 0 || (longer == 0 && (best.step() == 1 || next.batch() > best.batch()));
    }

    private void seeInputs(Kind kind, List<List<Long>> inputs) {
        OfKind seen = of(kind);
        if (!inputs.isEmpty()
                && !seen.longest.isEmpty()
                && inputs.get(0).size() == seen.longest.get(0).size()) {
            for (int axis = 1; axis < inputs.get(0).size(); axis++) {
                if (!inputs.get(0).get(axis).equals(seen.longest.get(0).get(axis))) {
                    seen.varyingAxes.add(axis);
                }
            }
        }
        if (Step.elements(inputs) > Step.elements(seen.largest)) {
            seen.largest = inputs;
        }
        if (perRow(inputs) > perRow(seen.longest)) {
            seen.longest = inputs;
        }
    }

    /** 0 for inputs that have no rows. */
    public static long perRow(List<List<Long>> inputs) {
        long rows = Step.rows(inputs);
        return rows <= 0 ? 0 : Step.elements(inputs) / rows;
    }

    /** Requests are recorded as they end, so those that ended after this one began ran beside it. */
    private void countThreads(Step request) {
        long start = request.phases().get(0).start();
        while (requests.size() >= RECENT_REQUESTS) {
            requests.removeLast();
        }
        requests.addFirst(request);
        int beside = 0;
        for (Step earlier : requests) {
            if (earlier.time() <= start) {
                break;
            }
            beside += earlier.phases().get(0).start() <= start ? 1 : 0;
        }
        threads = Math.max(threads, beside);
    }

    /** The kind of step that one of this kind is part of. A teacher's forward comes once with each training step. */
    public Kind wholeOf(Kind kind) {
        return kind == Kind.EVAL && evaluatesInEachStep && evaluationsInARow == 0 ? Kind.TRAIN : kind;
    }

    OfKind of(Kind kind) {
        return kinds.computeIfAbsent(kind, none -> new OfKind());
    }

    /** The most that any profile of the device had. */
    Workspaces workspaces(String device) {
        return workspaces.getOrDefault(device, Workspaces.NONE);
    }

    /** The most requests that ran at once. */
    int threads() {
        return threads;
    }

    public Optional<Profile> highest(String device) {
        return Optional.ofNullable(highest.get(device));
    }

    public void clear() {
        kinds.clear();
        highest.clear();
        workspaces.clear();
        requests.clear();
    }
}
