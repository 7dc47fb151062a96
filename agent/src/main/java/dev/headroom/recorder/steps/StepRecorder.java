package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.Holdings;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Counters;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.sites.Origin;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Census;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Ending;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.TraceRecord;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Makes the records. Its monitor is the one lock that threads share, and a step takes it a few times. */
public final class StepRecorder {
    private final Sources sources;
    private final Consumer<TraceRecord> records;
    private final EvidenceSource evidence;
    private final RequestsInFlight requests;

    @GuardedBy("this")
    private final Meter meter;

    @GuardedBy("this")
    private final Steps steps;

    @GuardedBy("this")
    private final Phases phases;

    @GuardedBy("this")
    private final CensusTaker censuses;

    @GuardedBy("this")
    private final Checkpoints checkpoints;

    @GuardedBy("this")
    private final @Nullable AllocationWindow window;

    @GuardedBy("this")
    private final @Nullable StepProfiler profiler;

    @GuardedBy("this")
    private final ModelWatch models;

    @GuardedBy("this")
    private final Accountant accountant;

    @GuardedBy("this")
    private @Nullable PeakWatch watch;

    @GuardedBy("this")
    private boolean finished;

    private volatile long devicesInUse = 1L << Allocators.CPU;
    private volatile boolean inCheckpoint;

    /** {@code records} is called under the lock. */
    public StepRecorder(Sources sources, StepRange allocations, Consumer<TraceRecord> records) {
        this.sources = sources;
        this.records = records;
        meter = new Meter(sources);
        steps = new Steps(sources, meter, records);
        censuses = new CensusTaker(sources, meter, steps, records);
        requests = steps.intervals.requests;

        accountant = new Accountant(sources, meter, steps, censuses);
        models = new ModelWatch(sources, meter, records);
        checkpoints = new Checkpoints(sources, meter);
        window = sources.probes().allocators() instanceof ExactAllocators
                ? new AllocationWindow(sources, meter.ledger, steps, allocations, records)
                : null;
        profiler = sources.probes().allocators() instanceof ExactAllocators exact
                ? new StepProfiler(sources, exact, meter, steps, censuses, records)
                : null;
        phases = new Phases(meter, steps, sources.stacks(), censuses, window, profiler);
        evidence = new LiveEvidence(sources, meter, steps.intervals, censuses, window);
    }

    /** For use only while a record is being delivered. */
    public EvidenceSource evidence() {
        return evidence;
    }

    public void threadSeen(ThreadPhase thread) {
        requests.threadSeen(thread);
    }

    /** Only a device that the application uses is ever read. */
    public void use(int device) {
        if ((devicesInUse & (1L << device)) == 0) {
            add(device);
        }
    }

    private synchronized void add(int device) {
        if ((devicesInUse & (1L << device)) == 0) {
            meter.add(device);
            devicesInUse |= 1L << device;
            sources.probes().gpus().use(device, () -> held(device));
        }
    }

    private synchronized long held(int device) {
        return meter.held(device);
    }

    public boolean usesGpu() {
        return devicesInUse != 1L << Allocators.CPU;
    }

    /** The device that came into use last, which is the likeliest to hold the model. */
    public synchronized int lastDevice() {
        return meter.lastDevice();
    }

    public synchronized void forgetPeaks() {
        meter.forgetPeaks();
    }

    /** Reads the devices, and returns the bytes on all of them. */
    public synchronized long read() {
        return meter.freshTotal();
    }

    /** The device's bytes that are in no open array, gradient or module. */
    public synchronized long unattributed(int device) {
        long known = new Holdings(meter.ledger).bytes(device);
        Counters now = meter.fresh(device);
        return Math.max(0, now.allocated - now.rounding - known);
    }

    public synchronized boolean isEveryThreadIdle() {
        return meter.busyThreads() == 0;
    }

    public synchronized void label(ThreadPhase thread, @Nullable Origin origin) {
        if (window != null) {
            window.label(thread, origin, false);
        }
    }

    public synchronized void addVolume(long bytes, boolean mayTick) {
        if (steps.addVolume(bytes, mayTick)) {
            phases.endStep(null, Kind.TICK);
        }
    }

    public synchronized void collectorIsOpen(boolean open) {
        steps.collectorIsOpen(open);
    }

    /** Returns whether this forward's blocks are to be profiled. */
    public synchronized boolean modelStarted(ThreadPhase thread, Kind kind, ModelInputs inputs) {
        thread.inputs.see(kind, inputs);
        phases.enterModel(thread, kind);
        meter.search.forwardBegins(thread, kind, inputs.device(), inputs.shapeHash());
        if (kind != Kind.TRAIN) {
            phases.allowQuietForwards(kind, inputs);
        }
        if (profiler != null && !finished) {
            profiler.forwardBegins(thread, kind, inputs);
        }
        return thread.profiling || thread.isProfiled;
    }

    public synchronized void forwardBlocksAre(ThreadPhase thread, ModelPosition position) {
        if (profiler != null) {
            profiler.forwardBlocksAre(thread, position);
        }
    }

    public synchronized void profileArray(
            ThreadPhase thread, long handle, @Nullable ModelPosition position, @Nullable Origin origin) {
        if (profiler != null) {
            profiler.arrayOpened(thread, handle, position, origin);
        }
    }

    /** {@code profile} is empty unless it was asked for. */
    public synchronized void modelEnded(
            ThreadPhase thread, Kind kind, boolean hasGraph, List<?> outputs, List<Blocks.Block> profile) {
        steps.forwardEnded(kind, hasGraph);
        if (profiler != null) {
            profiler.forwardEnded(thread, outputs);
        }
        if (thread.profiling && !profile.isEmpty()) {
            records.accept(new Blocks(kind, steps.count(Kind.TRAIN), meter.time(), profile));
        }
        if (kind == Kind.TRAIN) {
            return;
        }
        phases.considerPeak(thread);
        if (kind == Kind.EVAL && thread.depth == 0) {
            phases.endInference(thread, kind);
        }
    }

    public synchronized void backwardStarted(ThreadPhase thread) {
        phases.enter(thread, Phase.BACKWARD);
        steps.graphsPending = true;
        phases.considerPeak(thread);
    }

    public synchronized void backwardEnded(ThreadPhase thread) {
        phases.leave(thread);
        steps.backwardEnded();
        // Where weights are updated by hand, no array may ever be made outside a collector.
        addVolume(0, true);
    }

    public synchronized void predictEnded(ThreadPhase thread) {
        phases.endInference(thread, Kind.PREDICT);
    }

    public synchronized void passBegins() {
        steps.passBegins();
    }

    public synchronized void optimizerSeen(Profile.Training optimizer) {
        steps.optimizerSeen();
        steps.optimizer = optimizer;
    }

    public synchronized void updateStarted(ThreadPhase thread) {
        steps.optimizerSeen();
        phases.enter(thread, Phase.UPDATE);
    }

    public synchronized void leave(ThreadPhase thread) {
        phases.leave(thread);
    }

    public synchronized void trainStepEnded(ThreadPhase thread) {
        phases.leave(thread);
        phases.considerPeak(thread);
        phases.endStep(thread, Kind.TRAIN);
    }

    /** A round of per-parameter updates is over. It may be another thread's, which has ended. */
    public synchronized void roundEnded(ThreadPhase thread) {
        if (thread.phase == Phase.UPDATE) {
            phases.leave(thread);
        }
        phases.endStep(thread, Kind.TRAIN);
    }

    public synchronized Checkpoint checkpointStarted(ThreadPhase thread, PlannedTransfer planned) {
        Checkpoint checkpoint = checkpoints.begin(thread, planned, steps.count(Kind.TRAIN));
        inCheckpoint = true;
        phases.enter(thread, checkpoint.phase());
        records.accept(checkpoint);
        return checkpoint;
    }

    public synchronized void checkpointEnded(ThreadPhase thread, boolean failed) {
        if (!checkpoints.isRunning(thread)) {
            return;
        }
        boolean loaded = thread.phase == Phase.LOAD && !failed;
        try {
            phases.leave(thread);
        } finally {
            checkpoints.end(thread, failed).ifPresent(records);
            inCheckpoint = checkpoints.isAnyRunning();
        }
        if (loaded && steps.loadEnded()) {
            phases.endStep(null, Kind.TICK);
        }
    }

    public boolean isInCheckpoint() {
        return inCheckpoint;
    }

    /** Returns the time of its record. */
    public synchronized long allocationFailed(
            ThreadPhase thread, String message, @Nullable Origin origin, List<String> sites, boolean ofTensor) {
        if (window != null) {
            window.label(thread, origin, true);
            window.close();
        }
        if (profiler != null) {
            profiler.allocationFailed(thread, origin);
        }
        Failure failure = accountant.describe(thread, message, origin, sites, ofTensor);
        records.accept(failure);
        return failure.time();
    }

    public synchronized void record(Ending ending) {
        records.accept(ending);
    }

    /** Whether the current thread did. */
    public synchronized boolean endedLatestTrainStep() {
        return steps.trainingThread() == Thread.currentThread().getId();
    }

    public synchronized void record(Forwards forwards) {
        if (window != null && forwards.bytes() > MIB) {
            window.suspect(Forwards.class);
        }
        records.accept(forwards);
    }

    public synchronized void record(Cured cured) {
        records.accept(cured);
    }

    public synchronized void notice(String message) {
        if (!finished) {
            records.accept(new Notice(meter.time(), message));
        }
    }

    public synchronized void openWindow() {
        if (window != null) {
            window.openForSuspicion();
        }
    }

    /** A census now, from any thread. Empty where the arrays cannot be inspected. */
    public synchronized Optional<Census> takeCensus() {
        if (finished) {
            return Optional.empty();
        }
        models.record();
        return censuses.take(Census.Moment.SUSPICION);
    }

    /** For a model that has begun to serve, since it may be gone before the next record. */
    public synchronized void measureModels() {
        models.measure();
    }

    public synchronized void watchPeak() {
        watch = new PeakWatch(meter);
    }

    /** What was allocated since the call before is this line's. */
    public synchronized void notePeak(@Nullable Origin origin) {
        if (watch != null) {
            watch.note(origin);
        }
    }

    public synchronized Optional<PeakWatch.Rise> takePeak() {
        Optional<PeakWatch.Rise> rise = Optional.ofNullable(watch).map(PeakWatch::highest);
        watch = null;
        return rise;
    }

    /** Records what no call of the application would: a spike inside a save, a tick or a pulse. */
    public synchronized void sample() {
        if (finished) {
            return;
        }
        inCheckpoint = checkpoints.isAnyRunning();
        if (inCheckpoint) {
            checkpoints.sample();
        }
        steps.recordQuietSteps();
        models.recordIfDue();
        if (steps.beginIdleTick()) {
            phases.endStep(null, Kind.TICK);
        } else {
            steps.heartbeat.recordIfDue();
        }
    }

    /** Records what is left, and runs {@code last} under the lock. */
    public synchronized void finish(Runnable last) {
        finished = true;
        if (window != null) {
            window.close();
        }
        if (profiler != null) {
            profiler.abandon();
        }
        models.record();
        steps.finish();
        last.run();
    }
}
