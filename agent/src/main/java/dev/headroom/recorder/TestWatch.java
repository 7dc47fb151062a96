package dev.headroom.recorder;

import dev.headroom.ledger.Garbage;
import dev.headroom.ledger.Leftovers;
import dev.headroom.ledger.RequestLeaks;
import dev.headroom.recorder.steps.PeakWatch;
import dev.headroom.recorder.steps.Sources;
import dev.headroom.recorder.steps.StepRecorder;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** What one test leaves open, and how far it raises the memory. What was there before it does not count. */
public final class TestWatch {
    private final Sources sources;
    private final StepRecorder steps;
    private final Leftovers leftovers;

    private final Queue<Garbage.Share> leaked = new ConcurrentLinkedQueue<>();
    private final ArrayCalls arrays;

    /** {@code leaked} is what only the closing of a model, trainer or predictor has freed. */
    public record Result(List<Leftovers.Group> open, List<Garbage.Share> leaked, PeakWatch.Rise peak) {}

    TestWatch(Sources sources, StepRecorder steps, ArrayCalls arrays) {
        this.sources = sources;
        this.arrays = arrays;
        this.steps = steps;
        leftovers = new Leftovers(sources.arrays());
        steps.watchPeak();
        sources.stacks().setThorough(true);
        arrays.beforeManagersClose(manager -> leaked.addAll(
                RequestLeaks.on(manager, sources.arrays(), sources.probes().reachability())));
    }

    public Result end() {
        sources.stacks().setThorough(false);
        arrays.beforeManagersClose(null);
        return new Result(
                leftovers.find(), List.copyOf(leaked), steps.takePeak().orElseThrow());
    }
}
