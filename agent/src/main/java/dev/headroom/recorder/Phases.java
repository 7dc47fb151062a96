package dev.headroom.recorder;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Each thread's phases, and what else is due when one ends. Only the outermost of nested phases counts. */
final class Phases {
    /** The second step of each kind is the first that is like the rest. */
    private static final int PROFILED_STEPS = 2;

    private static final int MAX_HELPERS = 16;

    private final Meter meter;
    private final Steps steps;
    private final Origins origins;
    private final Censuses censuses;
    private final @Nullable AllocationWindow window;
    private final Lanes lanes = new Lanes();
    /** The threads that have run a backward since the last train step. */
    private final List<Lane> helpers = new ArrayList<>();
    /** For how many more steps a new peak asks for a profile. */
    private int newPeak;

    Phases(Meter meter, Steps steps, Origins origins, Censuses censuses, @Nullable AllocationWindow window) {
        this.meter = meter;
        this.steps = steps;
        this.origins = origins;
        this.censuses = censuses;
        this.window = window;
    }

    Lane lane() {
        return lanes.current();
    }

    /** A model's forward begins. The first steps are profiled, and the one after a new peak. Callers hold the meter's lock. */
    void enterModel(Lane lane, Kind kind) {
        censuses.workers.forwardBegins(lane);
        if (lane.spans.isEmpty()) {
            censuses.considerBetween();
        }
        lane.profiling = (steps.count(kind) < PROFILED_STEPS || newPeak > 0) && lane.spans.size() < PROFILED_STEPS;
        if (lane.profiling) {
            newPeak = 0;
            origins.sampleThisStep();
        }
        if (window != null) {
            window.openIfChosen(kind);
        }
        enter(lane, kind == Kind.TRAIN ? Phase.FORWARD : kind == Kind.EVAL ? Phase.VALIDATE : Phase.PREDICT);
    }

    void enter(Lane lane, Phase phase) {
        if (lane.phases++ == 0) {
            synchronized (meter) {
                meter.beginPhase(lane, phase);
            }
        }
    }

    void leave(Lane lane) {
        if (lane.phases == 0 || --lane.phases > 0) {
            return;
        }
        synchronized (meter) {
            Step.Span span = meter.endPhase(lane);
            if (!span.phase().isCheckpoint()) {
                lane.add(span);
                lane.hasPasses |= span.phase() == Phase.BACKWARD;
            }
            if (span.phase() == Phase.BACKWARD && helpers.size() < MAX_HELPERS && !helpers.contains(lane)) {
                helpers.add(lane);
            }
            if (window != null && window.isOpen()) {
                window.label(lane, origins.here(), span.phase() == Phase.BACKWARD);
            }
        }
    }

    void considerPeak(Lane lane) {
        // The next step is profiled, so that the new peak's tensors have lines.
        newPeak = censuses.considerPeak(lane.profiling) && !lane.profiling ? 2 : newPeak;
        lane.profiling = false;
    }

    /** Callers hold the meter's lock. */
    void endStep(@Nullable Lane lane, Kind kind) {
        if (lane != null && kind == Kind.TRAIN) {
            gatherFromHelpers(lane);
        }
        censuses.workers.stepEnds();
        steps.end(kind, lane == null ? List.of() : lane.takeSpans(kind), kind == Kind.TRAIN || kind == Kind.EVAL);
        if (kind == Kind.TICK) {
            censuses.considerPeak(false);
            censuses.considerBetween();
        }
        if (window != null) {
            window.advance(kind);
        }
        newPeak = Math.max(0, newPeak - 1);
        origins.stepEnded(kind, newPeak > 0 || (kind != Kind.TICK && steps.count(kind) < PROFILED_STEPS));
    }

    /** A thread that only updates has left the passes to others, as a Trainer with an executor does. */
    private void gatherFromHelpers(Lane lane) {
        if (!helpers.isEmpty() && lane.spans.size() == 1 && !lane.hasPasses) {
            helpers.forEach(helper -> lane.spans.addAll(0, helper.takeSpans(Kind.TRAIN)));
            lane.spans.subList(0, Math.max(0, lane.spans.size() - 1)).sort(Comparator.comparingLong(Step.Span::start));
            helpers.clear();
        }
        helpers.remove(lane);
    }
}
