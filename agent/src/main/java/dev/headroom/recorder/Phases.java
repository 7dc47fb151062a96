package dev.headroom.recorder;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Each thread's phases, and what else is due when one ends. Only the outermost of nested phases counts. */
final class Phases {
    /** The second step of each kind is the first that is like the rest. */
    private static final int PROFILED_STEPS = 2;

    private final Meter meter;
    private final Steps steps;
    private final Origins origins;
    private final Censuses censuses;
    private final @Nullable AllocationWindow window;
    private final ThreadLocal<Lane> lanes = ThreadLocal.withInitial(Lane::new);
    private boolean newPeak;

    Phases(Meter meter, Steps steps, Origins origins, Censuses censuses, @Nullable AllocationWindow window) {
        this.meter = meter;
        this.steps = steps;
        this.origins = origins;
        this.censuses = censuses;
        this.window = window;
    }

    Lane lane() {
        return lanes.get();
    }

    /** A model's forward begins. The first steps are profiled, and the one after a new peak. Callers hold the meter's lock. */
    void enterModel(Lane lane, Kind kind) {
        if (lane.spans.isEmpty()) {
            censuses.considerBetween();
        }
        lane.profiling = (steps.count(kind) < PROFILED_STEPS || newPeak) && lane.spans.size() < PROFILED_STEPS;
        if (lane.profiling) {
            newPeak = false;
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
            if (span.phase() != Phase.SAVE && span.phase() != Phase.LOAD) {
                lane.add(span);
            }
            if (window != null && window.isOpen()) {
                window.label(lane, origins.here(), span.phase() == Phase.BACKWARD);
            }
        }
    }

    void considerPeak(Lane lane) {
        // The next step is profiled, so that the new peak's tensors have lines.
        newPeak |= censuses.considerPeak(lane.profiling) && !lane.profiling;
        lane.profiling = false;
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
}
