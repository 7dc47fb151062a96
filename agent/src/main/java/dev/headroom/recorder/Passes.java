package dev.headroom.recorder;

import dev.headroom.trace.Blocks;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.TraceRecord;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Follows forward and backward passes, gradient collectors and predictions. */
public final class Passes {
    private final Framework framework;
    private final Phases phases;
    private final Updates updates;
    private final GraphWatch graphs;
    private final Meter meter;
    private final Steps steps;
    private final Censuses censuses;
    private final Consumer<TraceRecord> sink;

    Passes(
            Framework framework,
            Phases phases,
            Updates updates,
            GraphWatch graphs,
            Meter meter,
            Steps steps,
            Censuses censuses,
            Consumer<TraceRecord> sink) {
        this.framework = framework;
        this.phases = phases;
        this.updates = updates;
        this.graphs = graphs;
        this.meter = meter;
        this.steps = steps;
        this.censuses = censuses;
        this.sink = sink;
    }

    public void collectorOpened(boolean gradByDefault) {
        Lane lane = phases.lane();
        updates.endRound(lane);
        graphs.collectorOpened(lane.graphs, gradByDefault);
        synchronized (meter) {
            steps.stepBegins();
        }
    }

    public void collectorClosed() {
        graphs.collectorClosed(phases.lane().graphs);
    }

    public void forwardStarted(Object block, boolean training) {
        Lane lane = phases.lane();
        if (lane.forwards++ == 0) {
            modelStarted(lane, block, training);
        }
        if (lane.profile != null) {
            lane.profile.enter(block, meter.freshTotal());
        }
    }

    private void modelStarted(Lane lane, Object model, boolean training) {
        updates.endRound(lane);
        lane.training = training;
        graphs.forwardStarted(lane.graphs, training);
        Kind kind = kindOf(lane);
        synchronized (meter) {
            phases.enterModel(lane, kind);
        }
        if (lane.profiling) {
            lane.profile = new BlockProfile(framework, model);
        }
    }

    private static Kind kindOf(Lane lane) {
        return lane.training ? Kind.TRAIN : lane.predictions > 0 ? Kind.PREDICT : Kind.EVAL;
    }

    /** {@code outputs} is null if the forward threw. */
    public void forwardEnded(Object block, List<?> inputs, @Nullable List<?> outputs) {
        Lane lane = phases.lane();
        if (lane.forwards == 0) {
            return;
        }
        boolean isModel = --lane.forwards == 0;
        BlockProfile profile = lane.profile;
        if (isModel) {
            lane.profile = null;
            phases.leave(lane);
        }
        if (profile != null) {
            profile.exit(block, meter.freshTotal());
        }
        if (isModel && outputs != null) {
            graphs.forwardEnded(lane.graphs, block, lane.training, inputs, outputs);
            modelEnded(lane, profile);
        }
    }

    private void modelEnded(Lane lane, @Nullable BlockProfile profile) {
        Kind kind = kindOf(lane);
        synchronized (meter) {
            if (profile != null) {
                sink.accept(new Blocks(kind, steps.count(Kind.TRAIN), meter.time(), profile.blocks()));
            }
            if (kind == Kind.TRAIN) {
                steps.stepBegins();
                return;
            }
            phases.considerPeak(lane);
            if (kind == Kind.EVAL && lane.phases == 0) {
                phases.endStep(lane, kind);
            }
        }
    }

    public void backwardStarted() {
        Lane lane = phases.lane();
        updates.endRound(lane);
        synchronized (meter) {
            phases.enter(lane, Phase.BACKWARD);
            censuses.graphsPending = true;
            phases.considerPeak(lane);
        }
    }

    public void backwardEnded() {
        Lane lane = phases.lane();
        synchronized (meter) {
            phases.leave(lane);
            steps.backwardEnded();
        }
        graphs.backwardEnded(lane.graphs);
    }

    public void predictStarted() {
        phases.lane().predictions++;
    }

    public void predictEnded(boolean failed) {
        Lane lane = phases.lane();
        if (lane.predictions > 0 && --lane.predictions == 0 && !failed) {
            synchronized (meter) {
                phases.endStep(lane, Kind.PREDICT);
            }
        }
    }
}
