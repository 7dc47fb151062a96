package dev.headroom.recorder;

import static dev.headroom.trace.Sizes.KIB;
import static dev.headroom.trace.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Takes the application's calls, on any thread, and makes phases and steps of them. */
public final class Recorder {
    /** The second step of each kind is the first that is like the rest. */
    private static final int PROFILED_STEPS = 2;
    /** Even an empty array counts towards a tick, so that a pile of them is seen. */
    private static final long VOLUME_PER_ARRAY = 8 * KIB;

    /** libtorch may append a native stack trace. */
    private static final int MAX_MESSAGE = 4000;

    public final Tensors tensors;

    final Origins origins;
    final Meter meter;
    final Steps steps;
    final Censuses censuses;
    final Checkpoints checkpoints;
    final @Nullable AllocationWindow window;

    private final Framework framework;
    private final Sink sink;
    private final GraphWatch graphs;
    private final ThreadLocal<Lane> lanes = ThreadLocal.withInitial(Lane::new);
    private final Clock clock;
    private @Nullable Lane roundLane;
    private boolean newPeak;

    /** Where records go, one thread at a time. */
    public interface Sink extends Consumer<TraceRecord> {
        /** Waits, though not for long, until all so far is in the trace and the log. */
        void flush();
    }

    public Recorder(Probes probes, StepRange allocations, Sink sink) {
        this.sink = sink;
        framework = probes.framework();
        Allocators allocators = probes.allocators();
        origins = new Origins(framework);
        tensors = new Tensors(framework, allocators, origins);
        meter = new Meter(allocators, probes.gpus(), probes.host(), tensors);
        steps = new Steps(meter, tensors, sink);
        censuses = new Censuses(framework, allocators, probes.host(), meter, tensors, steps, sink);
        checkpoints = new Checkpoints(framework, meter, probes.host(), tensors, origins);
        graphs = new GraphWatch(framework, allocators, meter, tensors, origins, censuses, this::record);
        window = allocators instanceof ExactAllocators exact
                ? new AllocationWindow(exact, meter, tensors, origins, steps, allocations, sink)
                : null;
        clock = new Clock(this, probes.host());
    }

    /** The clock also runs {@code chore}, on each beat. */
    public void start(Runnable chore) {
        clock.start(chore);
    }

    public long time() {
        return meter.time();
    }

    public void arrayOpened(long handle, boolean onBuffer) {
        Lane lane = lanes.get();
        tensors.opened(lane, handle, onBuffer);
        meter.use(lane.newDevice);
        if (window != null && window.isOpen() && lane.phase != Phase.UPDATE) {
            window.label(lane, lane.newOrigin, false);
        }
        // This array may yet prove to be a view, so it counts only from the next one on.
        if (lane.volume > MIB) {
            synchronized (meter) {
                if (steps.addVolume(lane.volume, lane.predictions == 0 && !lane.round.isOpen())) {
                    endStep(null, Kind.TICK);
                }
            }
            lane.volume = 0;
        }
        lane.volume += lane.newBytes + VOLUME_PER_ARRAY;
    }

    public void arrayIsView(Object array) {
        Lane lane = lanes.get();
        lane.volume -= lane.newBytes;
        lane.newBytes = 0;
        tensors.isView(array);
    }

    /** Returns whether to call {@link #arrayFreed} afterwards: the CUDA allocator keeps no low point of its own. */
    public boolean arrayClosing(long handle) {
        return tensors.closing(handle) > Allocators.CPU && lanes.get().phases == 0;
    }

    public void arrayFreed() {
        synchronized (meter) {
            meter.read();
        }
    }

    public void bufferWrapped(int bytes) {
        if (lanes.get().checkpoints == 0) {
            tensors.bufferWrapped(bytes);
        }
    }

    public void trainerOpened() {
        origins.trialBegins();
        synchronized (meter) {
            steps.optimizerSeen();
        }
    }

    public void collectorOpened(boolean gradByDefault) {
        Lane lane = lanes.get();
        endRound(lane);
        graphs.collectorOpened(lane.graphs, gradByDefault);
        synchronized (meter) {
            steps.stepBegins();
        }
    }

    public void collectorClosed() {
        graphs.collectorClosed(lanes.get().graphs);
    }

    public void forwardStarted(Object block, boolean training) {
        Lane lane = lanes.get();
        if (lane.forwards++ == 0) {
            modelStarted(lane, block, training);
        }
        if (lane.profile != null) {
            lane.profile.enter(block, meter.allocated(-1));
        }
    }

    private void modelStarted(Lane lane, Object model, boolean training) {
        endRound(lane);
        lane.training = training;
        graphs.forwardStarted(lane.graphs, training);
        Kind kind = kindOf(lane);
        synchronized (meter) {
            if (lane.spans.isEmpty()) {
                censuses.considerBetween();
            }
            lane.profiling = (steps.count(kind) < PROFILED_STEPS || newPeak) && lane.spans.size() < PROFILED_STEPS;
            newPeak &= !lane.profiling;
            if (window != null) {
                window.openIfChosen(kind);
            }
            enter(lane, kind == Kind.TRAIN ? Phase.FORWARD : kind == Kind.EVAL ? Phase.VALIDATE : Phase.PREDICT);
        }
        if (lane.profiling) {
            origins.sampleThisStep();
            lane.profile = new BlockProfile(framework, model);
        }
    }

    private static Kind kindOf(Lane lane) {
        return lane.training ? Kind.TRAIN : lane.predictions > 0 ? Kind.PREDICT : Kind.EVAL;
    }

    /** {@code outputs} is null if the forward threw. */
    public void forwardEnded(Object block, List<?> inputs, @Nullable List<?> outputs) {
        Lane lane = lanes.get();
        if (lane.forwards == 0) {
            return;
        }
        boolean isModel = --lane.forwards == 0;
        BlockProfile profile = lane.profile;
        if (isModel) {
            lane.profile = null;
            leave(lane);
        }
        if (profile != null) {
            profile.exit(block, meter.allocated(-1));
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
            considerPeak(lane);
            if (kind == Kind.EVAL && lane.phases == 0) {
                endStep(lane, kind);
            }
        }
    }

    private void considerPeak(Lane lane) {
        // The next step is profiled, so that the new peak's tensors have lines.
        newPeak |= censuses.considerPeak(lane.profiling) && !lane.profiling;
        lane.profiling = false;
    }

    public void backwardStarted() {
        Lane lane = lanes.get();
        endRound(lane);
        synchronized (meter) {
            enter(lane, Phase.BACKWARD);
            censuses.graphsPending = true;
            considerPeak(lane);
        }
    }

    public void backwardEnded() {
        Lane lane = lanes.get();
        synchronized (meter) {
            leave(lane);
            steps.backwardEnded();
        }
        graphs.backwardEnded(lane.graphs);
    }

    public void stepStarted() {
        Lane lane = lanes.get();
        if (lane.steps++ == 0) {
            endRound(lane);
            enter(lane, Phase.UPDATE);
        }
    }

    public void stepEnded(boolean failed) {
        Lane lane = lanes.get();
        if (lane.steps > 0 && --lane.steps == 0) {
            synchronized (meter) {
                leave(lane);
                if (!failed) {
                    considerPeak(lane);
                    endStep(lane, Kind.TRAIN);
                }
            }
        }
    }

    public void updateStarted(Object weight) {
        Lane lane = lanes.get();
        if (lane.steps > 0 || lane.updates++ > 0) {
            return;
        }
        long handle = framework.handle(weight);
        if (lane.round.startsOver(handle)) {
            endRound(lane);
        }
        lane.round.add(handle);
        if (!lane.round.recorded && lane.phase != Phase.UPDATE) {
            synchronized (meter) {
                steps.optimizerSeen();
                roundLane = lane;
                enter(lane, Phase.UPDATE);
            }
        }
    }

    public void updateEnded() {
        Lane lane = lanes.get();
        if (lane.steps == 0
                && lane.updates > 0
                && --lane.updates == 0
                && !lane.round.recorded
                && !lane.round.expectsMore()) {
            leave(lane);
            if (lane.round.isComplete()) {
                recordRound(lane);
            }
        }
    }

    private void endRound(Lane lane) {
        if (lane.round.isOpen()) {
            recordRound(lane);
            lane.round.close();
        }
    }

    private void recordRound(Lane lane) {
        synchronized (meter) {
            if (!lane.round.recorded) {
                lane.round.recorded = true;
                if (lane.phase == Phase.UPDATE) {
                    leave(lane);
                }
                endStep(lane, Kind.TRAIN);
            }
        }
    }

    public void predictStarted() {
        lanes.get().predictions++;
    }

    public void predictEnded(boolean failed) {
        Lane lane = lanes.get();
        if (lane.predictions > 0 && --lane.predictions == 0 && !failed) {
            synchronized (meter) {
                endStep(lane, Kind.PREDICT);
            }
        }
    }

    public void checkpointStarted(Supplier<Transfer> transfer) {
        Lane lane = lanes.get();
        if (lane.checkpoints++ > 0) {
            return;
        }
        endRound(lane);
        checkpoints.begin(lane, transfer.get(), steps.count(Kind.TRAIN)).ifPresent(checkpoint -> {
            synchronized (meter) {
                enter(lane, checkpoint.phase());
                sink.accept(checkpoint);
            }
            if (checkpoint.isLarge()) {
                clock.wake();
                sink.flush();
            }
        });
    }

    public void checkpointEnded(boolean failed) {
        Lane lane = lanes.get();
        if (lane.checkpoints > 0 && --lane.checkpoints == 0 && checkpoints.isRunning(lane)) {
            synchronized (meter) {
                leave(lane);
                checkpoints.end(lane, failed).ifPresent(sink);
            }
        }
    }

    /** An error passes many hooks on its way out, and is recorded at the first. */
    public void allocationFailed(Object error, String message) {
        Lane lane = lanes.get();
        if (lane.lastFailure == System.identityHashCode(error)) {
            return;
        }
        lane.lastFailure = System.identityHashCode(error);
        Origin origin = origins.here();
        synchronized (meter) {
            if (window != null) {
                window.label(lane, origin, true);
                window.close();
            }
            censuses.atFailure();
            sink.accept(new Failure(
                    meter.time(),
                    lane.phase,
                    message.substring(0, Math.min(message.length(), MAX_MESSAGE)),
                    meter.freshHost(),
                    Origin.lines(origin)));
        }
        sink.flush();
    }

    private void enter(Lane lane, Phase phase) {
        if (lane.phases++ == 0) {
            synchronized (meter) {
                meter.beginPhase(lane, phase);
            }
        }
    }

    private void leave(Lane lane) {
        if (lane.phases == 0 || --lane.phases > 0) {
            return;
        }
        synchronized (meter) {
            Step.Span span = meter.endPhase(lane);
            if (span.phase() != Phase.SAVE && span.phase() != Phase.LOAD) {
                lane.add(span);
            }
            if (window != null && window.isOpen()) {
                window.label(lane, origins.here(), span.phase() == Phase.BACKWARD);
            }
        }
    }

    /** Callers hold the meter's lock. */
    void endStep(@Nullable Lane lane, Kind kind) {
        steps.end(kind, lane == null ? List.of() : lane.takeSpans(kind), kind == Kind.TRAIN || kind == Kind.EVAL);
        if (kind == Kind.TICK) {
            censuses.considerPeak(false);
            censuses.considerBetween();
        }
        if (window != null) {
            window.advance(kind);
        }
        origins.stepEnded(kind, newPeak || (kind != Kind.TICK && steps.count(kind) < PROFILED_STEPS));
    }

    private void record(Forwards forwards) {
        synchronized (meter) {
            if (window != null && forwards.bytes() > MIB) {
                window.suspect(graphs);
            }
            sink.accept(forwards);
        }
    }

    /** Records what is left, runs {@code last} under the lock, and stops the clock. */
    public void finish(Runnable last) {
        clock.stop();
        synchronized (meter) {
            if (roundLane != null && roundLane.round.isOpen()) {
                recordRound(roundLane);
            }
            if (window != null) {
                window.close();
            }
            steps.finish();
            last.run();
        }
    }
}
