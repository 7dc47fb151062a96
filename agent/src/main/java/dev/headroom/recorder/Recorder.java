package dev.headroom.recorder;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.ledger.Adoption;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Probes;
import dev.headroom.recorder.steps.PlannedTransfer;
import dev.headroom.recorder.steps.Sources;
import dev.headroom.recorder.steps.StepRange;
import dev.headroom.recorder.steps.StepRecorder;
import dev.headroom.recorder.steps.Transfer;
import dev.headroom.recorder.steps.TransferSize;
import dev.headroom.sites.Origin;
import dev.headroom.trace.Census;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.Cured;
import dev.headroom.trace.TraceRecord;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Takes the application's calls, on any thread, and has records made of them. */
public final class Recorder {
    /** Lists are also how a server sends its answers, and those are not checkpoints. */
    private static final long SMALLEST_LIST = 32 * MIB;

    private final Sources sources;
    private final Sink sink;
    private final ThreadStates threads;
    private final StepRecorder steps;
    private final ArrayCalls arrayCalls;
    private final OptimizerCalls optimizerCalls;
    private final ModelCalls modelCalls;
    private final Endings endings;
    private final SamplerThread sampler;

    /** Where records go, one thread at a time. */
    public interface Sink extends Consumer<TraceRecord> {
        /** Waits, though not for long, until all so far is in the trace and the log. */
        void flush();

        /** The part of an error's text that tells of a failed allocation, if it does. */
        Optional<String> failureIn(String error);
    }

    public Recorder(Probes probes, StepRange allocations, long mainThread, Sink sink) {
        this.sink = sink;
        sources = Sources.of(probes);
        steps = new StepRecorder(sources, allocations, sink);
        threads = new ThreadStates(steps::threadSeen);
        arrayCalls = new ArrayCalls(sources, threads, steps);
        optimizerCalls = new OptimizerCalls(sources, threads, steps);
        modelCalls = new ModelCalls(sources, threads, steps, optimizerCalls);
        endings = new Endings(sources, threads, steps, sink, mainThread);
        sampler = new SamplerThread(sources, steps);
    }

    /** The sampler's thread also runs {@code chore}, each time it wakes. */
    public void start(Runnable chore) {
        sampler.start(chore);
    }

    /** For a live attach. Returns what to tell the user about what is seen and what is not. */
    public String adoptOpenArrays() {
        String notice = Adoption.run(sources.arrays(), sources.probes().framework(), steps::use);
        steps.forgetPeaks();
        return notice;
    }

    public long time() {
        return sources.clock().now();
    }

    /** The application's line on this thread, and a library's if one stands between. */
    public List<String> currentLine() {
        return Origin.lines(sources.stacks().here());
    }

    public void record(Cured cured) {
        steps.record(cured);
    }

    /** While on, every new array gets its line. It also opens a window of single allocations. */
    public void lookClosely(boolean on) {
        sources.stacks().setThorough(on);
        if (on) {
            steps.openWindow();
        }
    }

    public Optional<Census> takeCensus() {
        return steps.takeCensus();
    }

    /** Follows a test from here on, with every array's line. */
    public TestWatch watchTest() {
        return new TestWatch(sources, steps, arrayCalls);
    }

    public EvidenceSource evidence() {
        return steps.evidence();
    }

    public OpenArrays arrays() {
        return sources.arrays();
    }

    public ArrayCalls arrayCalls() {
        return arrayCalls;
    }

    public ModelCalls modelCalls() {
        return modelCalls;
    }

    public OptimizerCalls optimizerCalls() {
        return optimizerCalls;
    }

    public void checkpointStarted(Supplier<Transfer> described) {
        ThreadState thread = threads.current();
        if (thread.checkpoints++ > 0) {
            return;
        }
        optimizerCalls.endRound(thread);
        Transfer transfer = described.get();
        Object manager = transfer.moduleManager();
        thread.moduleDevice =
                manager == null ? Allocators.CPU : sources.probes().framework().deviceOfManager(manager);
        TransferSize size = sizeOf(transfer.arrays());
        if (transfer.route().isOfList()
                && (size.bytes() + transfer.fileBytes() < SMALLEST_LIST || thread.predictions > 0)) {
            return;
        }
        List<String> sites = Origin.lines(sources.stacks().here());
        Checkpoint checkpoint = steps.checkpointStarted(
                thread.phase,
                new PlannedTransfer(transfer, size, sizeOf(transfer.script()).bytes(), sites));
        thread.newArray.copiesToHost = checkpoint.onDevice() > 0;
        if (checkpoint.isLarge()) {
            sampler.wake();
            sink.flush();
        }
    }

    private TransferSize sizeOf(List<?> moved) {
        return TransferSize.of(moved, sources.arrays(), sources.probes().framework());
    }

    public void checkpointEnded(boolean failed) {
        ThreadState thread = threads.current();
        if (thread.checkpoints > 0 && --thread.checkpoints == 0) {
            if (!failed) {
                steps.use(thread.moduleDevice);
            }
            thread.newArray.copiesToHost = false;
            steps.checkpointEnded(thread.phase, failed);
        }
    }

    public Endings endings() {
        return endings;
    }

    /** Records what is left, and then runs {@code last} as if it were a record's delivery. */
    public void finish(Runnable last) {
        sampler.stop();
        endings.lookForCaughtError();
        optimizerCalls.finish();
        steps.finish(last);
    }
}
