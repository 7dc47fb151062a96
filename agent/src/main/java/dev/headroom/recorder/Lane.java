package dev.headroom.recorder;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import dev.headroom.trace.Usage;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What one thread is in the middle of. Other threads touch only its phase, peaks, spans and round, under the meter's lock. */
final class Lane extends WeakReference<Thread> {
    private static final int MAX_SPANS = 32;

    final int thread = (int) Thread.currentThread().getId();

    Phase phase = Phase.NONE;
    long phaseStart;
    long phaseEnd;

    /** Each device's peak during the phase. */
    long[] peaks = new long[2];

    /** The phases of the step under way. */
    final List<Step.Span> spans = new ArrayList<>();

    // Hooks nest: blocks in blocks, a save in a listener, one optimizer in another.
    int phases;
    int forwards;
    int predictions;
    int steps;
    int updates;
    int checkpoints;
    int closingManagers;

    boolean training;
    boolean hasPasses;
    boolean profiling;
    boolean copiesToHost;
    long volume;
    long freedOnGpu;
    int lastFailure;

    int newDevice;
    long newBytes;

    @Nullable
    Origin newOrigin;

    /** Where this thread's unlabelled allocations begin, and in which window. */
    int eventCursor;

    int eventWindow;

    @Nullable
    BlockProfile profile;

    Workers.@Nullable Worker worker;

    final UpdateRound round = new UpdateRound();
    final GraphWatch.State graphs = new GraphWatch.State();

    Lane() {
        super(Thread.currentThread());
    }

    boolean isCurrent() {
        return refersTo(Thread.currentThread());
    }

    boolean hasEnded() {
        Thread owner = get();
        return owner == null || !owner.isAlive();
    }

    /** The updates of one round make one span. Of a very long step, the last phases are kept. */
    void add(Step.Span span) {
        Step.Span last = spans.isEmpty() ? null : spans.get(spans.size() - 1);
        if (last != null && last.phase() == Phase.UPDATE && span.phase() == Phase.UPDATE) {
            List<Usage> devices = new ArrayList<>();
            for (int i = 0; i < span.devices().size(); i++) {
                Usage now = span.devices().get(i);
                long peak = Math.max(
                        now.peak(),
                        i < last.devices().size() ? last.devices().get(i).peak() : 0);
                devices.add(new Usage(now.name(), now.allocated(), now.reserved(), peak));
            }
            spans.set(
                    spans.size() - 1,
                    new Step.Span(Phase.UPDATE, last.start(), span.end() - last.start(), List.copyOf(devices)));
            return;
        }
        if (spans.size() >= MAX_SPANS) {
            spans.remove(0);
        }
        spans.add(span);
    }

    /** A train step takes all the spans. Another kind takes its own, since it may lie inside a train step. */
    List<Step.Span> takeSpans(Kind kind) {
        int from = kind == Kind.TRAIN ? 0 : spans.size();
        Phase own = kind == Kind.EVAL ? Phase.VALIDATE : kind == Kind.PREDICT ? Phase.PREDICT : Phase.NONE;
        while (from > 0 && spans.get(from - 1).phase() == own) {
            from--;
        }
        Step.Span[] taken = new Step.Span[spans.size() - from];
        for (int i = taken.length - 1; i >= 0; i--) {
            taken[i] = spans.remove(from + i);
        }
        return List.of(taken);
    }
}
