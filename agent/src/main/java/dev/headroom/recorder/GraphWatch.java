package dev.headroom.recorder;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Forwards.Outcome;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Finds forwards that no backward follows, and measures what their graphs cost: the allocator's bytes that no open
 * array accounts for. Nothing is measured while a thread keeps to the pattern of its earlier steps.
 */
final class GraphWatch {
    /** A batch or two that a training loop skips are not validation. */
    private static final int TRAINING_FORWARDS = 3;
    /** With no collector there is no closing to wait for. */
    private static final int FORWARDS_WITHOUT_COLLECTOR = 4;

    private static final int TRAINING_FORWARDS_WITHOUT_COLLECTOR = 32;
    private static final int COLLECTOR_LINES = 8;
    private static final int FORWARDS_PER_WALK = 100;

    private final Framework framework;
    private final Allocators allocators;
    private final Meter meter;
    private final Tensors tensors;
    private final Origins origins;
    private final Censuses censuses;
    private final Consumer<Forwards> records;
    // A lost count does no harm, so threads may race on these.
    private long backwards;
    private long backwardsForOthers;

    /** One thread's part. */
    static final class State {
        private final Streak evaluating = new Streak(false, true);
        private final Streak training = new Streak(true, true);
        private final Streak withoutGraph = new Streak(true, false);
        private boolean collector;
        private boolean gradByDefault;
        private @Nullable Origin collectorOrigin;
        private int collectorLinesWanted;
        private boolean warm;
        private boolean hadGraph;
        private boolean gradMode;
        private boolean measuring;
        private int lastInput;
        private long seenBackwardsForOthers;
        private int judgedBlock;
        private int judgedFor;
        private boolean trainable;
        private @Nullable Forwards lastRecord;
    }

    GraphWatch(
            Framework framework,
            Allocators allocators,
            Meter meter,
            Tensors tensors,
            Origins origins,
            Censuses censuses,
            Consumer<Forwards> records) {
        this.framework = framework;
        this.allocators = allocators;
        this.meter = meter;
        this.tensors = tensors;
        this.origins = origins;
        this.censuses = censuses;
        this.records = records;
    }

    void collectorOpened(State state, boolean gradByDefault) {
        state.collector = true;
        state.gradByDefault = gradByDefault;
        boolean wanted = origins.isSampling() || state.training.count > 0 || state.collectorLinesWanted > 0;
        state.collectorLinesWanted = Math.max(0, state.collectorLinesWanted - 1);
        state.collectorOrigin = wanted ? origins.ifAffordable() : null;
    }

    void collectorClosed(State state) {
        if (state.evaluating.count > 0 && state.evaluating.collector) {
            abandon(state, state.evaluating);
        }
        if (state.training.count > 0 && state.training.collector) {
            state.training.orphaned = true;
            if (state.training.count >= TRAINING_FORWARDS || state.training.isDue()) {
                abandon(state, state.training);
            }
        }
        state.collector = false;
    }

    void forwardStarted(State state, boolean training) {
        state.gradMode = allocators.gradMode();
        // A thread with no forwards of its own has run a backward, so it may have been for this thread's.
        if (state.seenBackwardsForOthers != backwardsForOthers) {
            state.seenBackwardsForOthers = backwardsForOthers;
            consume(state, state.training);
        }
        Streak streak = training ? state.training : state.evaluating;
        if (training && state.evaluating.count >= TRAINING_FORWARDS && !state.evaluating.abandoned) {
            measureKept(state, state.evaluating);
        }
        // A thread's first forward makes cuBLAS's workspace, which is no graph.
        state.measuring = state.gradMode
                && state.warm
                && (state.hadGraph || state.collector)
                && streak.isAtUsual()
                && streak.count >= streak.measureAt
                && measureKept(state, streak);
    }

    void forwardEnded(State state, Object block, boolean training, List<?> inputs, List<?> outputs) {
        state.warm = true;
        if (tensors.table.isFull()) {
            // An output that is not in the table cannot be asked for its graph.
            return;
        }
        state.hadGraph = state.gradMode && hasGraph(state, block, training, outputs);
        if (state.hadGraph) {
            censuses.graphsPending = true;
            recorded(state, training ? state.training : state.evaluating, block, inputs, outputs);
        } else if (training && !inputs.isEmpty()) {
            ranWithoutGraph(state, block, inputs.get(0));
        }
    }

    private boolean hasGraph(State state, Object block, boolean training, List<?> outputs) {
        if (!(allocators instanceof ExactAllocators exact)) {
            // Walking the model is slow, and its answer seldom changes.
            int identity = System.identityHashCode(block) + (training ? 1 : 0);
            if (identity != state.judgedBlock || --state.judgedFor <= 0) {
                state.trainable = framework.isTrainable(block, training);
                state.judgedBlock = identity;
                state.judgedFor = FORWARDS_PER_WALK;
            }
            return state.trainable;
        }
        for (int i = 0; i < outputs.size(); i++) {
            long handle = framework.handle(outputs.get(i));
            synchronized (tensors.table.stripe(handle)) {
                if (tensors.serial(handle) != 0 && exact.requiresGrad(handle)) {
                    return true;
                }
            }
        }
        return false;
    }

    private void recorded(State state, Streak streak, Object block, List<?> inputs, List<?> outputs) {
        boolean unusual = streak.isAtUsual();
        boolean batchClosed = unusual && streak.count > 0 && !streak.abandoned && isBatchClosed(streak);
        streak.count++;
        streak.collector = state.collector;
        if (!unusual) {
            return;
        }
        if (!streak.abandoned) {
            locate(streak, block, outputs.isEmpty() ? null : outputs.get(0));
            remember(streak.input, inputs);
            remember(streak.output, outputs);
        }
        if (state.measuring && isAlone()) {
            streak.bytes = Math.max(streak.bytes, hidden(streak.device) - streak.baseline);
        }
        if (!state.collector
                && batchClosed
                && streak.count
                        >= (streak.training ? TRAINING_FORWARDS_WITHOUT_COLLECTOR : FORWARDS_WITHOUT_COLLECTOR)) {
            abandon(state, streak);
        } else if (state.measuring && (streak.abandoned || streak.kept > MIB)) {
            record(state, streak, streak.abandoned ? Outcome.ABANDONED : Outcome.PENDING);
        }
    }

    /** The same input again and again is Monte Carlo dropout, which wants training mode. */
    private void ranWithoutGraph(State state, Object block, Object input) {
        Streak streak = state.withoutGraph;
        int identity = System.identityHashCode(input);
        streak.count = identity == state.lastInput ? 0 : streak.count + 1;
        streak.orphaned = streak.count > 0;
        state.lastInput = identity;
        if (backwards > 1
                && !streak.abandoned
                && streak.count > streak.usual
                && (streak.count >= TRAINING_FORWARDS || streak.isDue())) {
            locate(streak, block, input);
            abandon(state, streak);
        }
    }

    void backwardEnded(State state) {
        censuses.graphsPending = false;
        if (state.evaluating.count + state.training.count == 0) {
            backwardsForOthers++;
        }
        consume(state, state.evaluating);
        consume(state, state.training);
        backwards++;
        state.withoutGraph.end();
    }

    /** A backward frees the graphs that it consumes, so those that are still there were not its own. */
    private void consume(State state, Streak streak) {
        if (!streak.abandoned && streak.kept > MIB && tensors.canBeInspected()) {
            // The first backward makes a cuBLAS workspace, which would pass for a graph.
            if (backwards > 0 && hidden(streak.device) - streak.baseline > streak.kept / 2) {
                abandon(state, streak);
            } else {
                record(state, streak, Outcome.CONSUMED);
            }
        }
        streak.end();
    }

    /** Returns whether there was time to measure. */
    private boolean measureKept(State state, Streak streak) {
        if (!(allocators instanceof ExactAllocators) || !censuses.budget.hasAny() || !tensors.canBeInspected()) {
            return false;
        }
        streak.device = streak.origin == null ? meter.lastDevice() : streak.device;
        long hidden = hidden(streak.device);
        if (streak.baseline >= 0
                && hidden <= streak.baseline
                && streak.count >= TRAINING_FORWARDS
                && !streak.abandoned
                && isClosed(streak.output)
                && isAlone()) {
            // The outputs are closed and nothing of their graphs is left, so no backward can come.
            abandon(state, streak);
        }
        streak.baseline = streak.baseline < 0 ? hidden : Math.min(streak.baseline, hidden);
        long kept = hidden - streak.baseline;
        // Other threads' work comes and goes, so among them only what two measurements agree on is believed.
        streak.bytes = Math.max(streak.bytes, isAlone() ? kept : Math.min(kept, streak.kept));
        streak.kept = kept;
        streak.measureAt = streak.count + streak.count / 16;
        return true;
    }

    private long hidden(int device) {
        long start = System.nanoTime();
        long open = tensors.openBytes(device);
        long hidden = Math.max(0, meter.freshAllocated(device) - open);
        censuses.budget.spentSince(start);
        return hidden;
    }

    private boolean isAlone() {
        synchronized (meter) {
            return meter.busyLanes() == 0;
        }
    }

    private void locate(Streak streak, Object block, @Nullable Object array) {
        if (streak.origin == null) {
            streak.origin = origins.ifAffordable();
            int assumed = streak.device;
            tensors.with(array, tensor -> streak.device = tensor.device);
            streak.baseline = streak.device == assumed ? streak.baseline : -1;
        }
        if (streak.training
                && streak.count <= streak.usual + TRAINING_FORWARDS
                && (streak.count >= TRAINING_FORWARDS || streak.isDue())) {
            Set<String> kinds = new TreeSet<>();
            framework.forEachBlock(block, each -> kinds.add(framework.modeSensitiveKind(each)));
            kinds.remove("");
            streak.layers = List.copyOf(kinds);
        }
    }

    private void remember(Streak.ArrayId array, List<?> arrays) {
        array.handle = arrays.isEmpty() ? 0 : framework.handle(arrays.get(0));
        array.serial = tensors.serial(array.handle);
    }

    private boolean isBatchClosed(Streak streak) {
        return isClosed(streak.input) || isClosed(streak.output);
    }

    private boolean isClosed(Streak.ArrayId array) {
        return tensors.serial(array.handle) != array.serial;
    }

    private void abandon(State state, Streak streak) {
        // Without an origin it was never longer than those that a backward consumes.
        if (streak.origin != null) {
            streak.abandoned = true;
            record(state, streak, Outcome.ABANDONED);
        }
    }

    /** Says the same again only when it costs more, or has gained the collector's line. */
    private void record(State state, Streak streak, Outcome outcome) {
        List<String> sites = Origin.lines(streak.origin, streak.collector ? state.collectorOrigin : null);
        Forwards last = state.lastRecord;
        if (last != null
                && last.outcome() == outcome
                && last.sites().containsAll(sites)
                && streak.bytes <= MIB + last.bytes() * 9 / 8) {
            return;
        }
        state.collectorLinesWanted = streak.collector && state.collectorOrigin == null ? COLLECTOR_LINES : 0;
        state.lastRecord = new Forwards(
                meter.time(),
                Thread.currentThread().getName(),
                outcome,
                streak.count,
                streak.usual,
                streak.training,
                streak.graph,
                streak.collector,
                !streak.collector || state.gradByDefault,
                Allocators.name(streak.device),
                streak.bytes,
                Math.min(streak.kept, streak.bytes),
                streak.layers,
                sites);
        records.accept(state.lastRecord);
    }
}
