package dev.headroom.recorder;

import dev.headroom.ledger.LoadedModels;
import dev.headroom.recorder.steps.Sources;
import dev.headroom.recorder.steps.StepRecorder;
import dev.headroom.support.Jit;
import dev.headroom.trace.Kind;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Follows forward and backward passes, gradient collectors and predictions. */
public final class ModelCalls {
    private final Sources sources;
    private final ThreadStates threads;
    private final StepRecorder steps;
    private final OptimizerCalls optimizer;
    private final UnusedGraphs graphs;

    ModelCalls(Sources sources, ThreadStates threads, StepRecorder steps, OptimizerCalls optimizer) {
        this.sources = sources;
        this.threads = threads;
        this.steps = steps;
        this.optimizer = optimizer;
        graphs = new UnusedGraphs(sources, steps);
    }

    public void collectorOpened(boolean gradByDefault) {
        ThreadState thread = threads.current();
        optimizer.endRound(thread);
        graphs.collectorOpened(thread.graphs, gradByDefault);
        steps.collectorIsOpen(true);
    }

    public void collectorClosed() {
        graphs.collectorClosed(threads.current().graphs);
        steps.collectorIsOpen(false);
    }

    public void forwardStarted(Object block, boolean training, List<?> inputs) {
        ThreadState thread = threads.current();
        if (thread.forwards++ == 0) {
            thread.inputs.read(inputs, sources);
            modelStarted(thread, block, training);
        }
        BlockProfile profile = thread.profile;
        if (profile != null) {
            Jit.apart(() -> profile.enter(block, steps.read()));
        }
    }

    private void modelStarted(ThreadState thread, Object model, boolean training) {
        optimizer.endRound(thread);
        thread.training = training;
        graphs.forwardStarted(thread.graphs, training);
        Kind kind = kindOf(thread);
        thread.newArray.stage = thread.phase.work.forwardBegins(model, kind, sources.arrays());
        thread.isQuiet = sources.quiet().forwardBegins(thread.phase, kind, thread.inputs);
        if (!thread.isQuiet) {
            Jit.apart(() -> recordStart(thread, model, kind));
        }
    }

    private void recordStart(ThreadState thread, Object model, Kind kind) {
        if (steps.modelStarted(thread.phase, kind, thread.inputs)) {
            thread.profile = new BlockProfile(sources, model);
            steps.forwardBlocksAre(thread.phase, thread.profile);
        }
    }

    private static Kind kindOf(ThreadState thread) {
        return thread.training ? Kind.TRAIN : thread.predictions > 0 ? Kind.PREDICT : Kind.EVAL;
    }

    /** {@code outputs} is null if the forward threw. */
    public void forwardEnded(Object block, List<?> inputs, @Nullable List<?> outputs) {
        ThreadState thread = threads.current();
        if (thread.forwards == 0) {
            return;
        }
        boolean isModel = --thread.forwards == 0;
        BlockProfile profile = thread.profile;
        if (isModel && thread.isQuiet) {
            sources.quiet().forwardEnded(thread.phase);
        } else if (isModel) {
            thread.profile = null;
            Jit.apart(() -> steps.leave(thread.phase));
        }
        if (profile != null) {
            Jit.apart(() -> profile.exit(block, steps.read()));
        }
        if (isModel) {
            modelEnded(thread, block, inputs, outputs, profile);
        }
    }

    private void modelEnded(
            ThreadState thread,
            Object model,
            List<?> inputs,
            @Nullable List<?> outputs,
            @Nullable BlockProfile profile) {
        Kind kind = kindOf(thread);
        boolean hasGraph =
                outputs != null && graphs.forwardEnded(thread.graphs, model, thread.training, inputs, outputs);
        thread.newArray.stage = thread.phase.work.forwardEnded();
        thread.phase.work.awaitsBackward |= hasGraph && kind == Kind.TRAIN;
        boolean staysQuiet = thread.isQuiet
                && !hasGraph
                && (kind == Kind.PREDICT || sources.quiet().stepEnded(thread.phase, kind, outputs == null));
        if (outputs != null && !staysQuiet) {
            Jit.apart(() -> steps.modelEnded(
                    thread.phase, kind, hasGraph, outputs, profile == null ? List.of() : profile.blocks()));
        }
    }

    public void backwardStarted() {
        ThreadState thread = threads.current();
        optimizer.endRound(thread);
        steps.backwardStarted(thread.phase);
    }

    public void backwardEnded() {
        ThreadState thread = threads.current();
        thread.phase.work.awaitsBackward = false;
        steps.backwardEnded(thread.phase);
        graphs.backwardEnded(thread.graphs, thread.phase.work.trainSteps());
        if (sources.stacks().isThorough()) {
            steps.notePeak(sources.stacks().here());
        }
    }

    public void predictStarted(LoadedModels.@Nullable Loaded model, int items) {
        ThreadState thread = threads.current();
        thread.phase.work.items = items;
        thread.serving.add(thread.predictions, model);
        if (thread.predictions++ == 0) {
            sources.probes().allocators().takeThreadPeak();
        }
    }

    public void predictEnded(boolean failed) {
        ThreadState thread = threads.current();
        if (thread.predictions == 0) {
            return;
        }
        // A translator may call another model, whose memory then counts for the outer one.
        LoadedModels.Loaded model = thread.serving.remove(--thread.predictions);
        if (model != null
                && model.requestEnded(
                        thread.predictions == 0 ? sources.probes().allocators().takeThreadPeak() : 0)) {
            steps.measureModels();
        }
        if (thread.predictions == 0 && !sources.quiet().stepEnded(thread.phase, Kind.PREDICT, failed)) {
            Jit.apart(() -> steps.predictEnded(thread.phase));
        }
    }
}
