package dev.headroom.recorder;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import org.jspecify.annotations.Nullable;

/** Makes train steps of the optimizer's updates, with a Trainer or without. */
public final class Updates {
    private final Framework framework;
    private final Phases phases;
    private final Meter meter;
    private final Steps steps;
    private final Origins origins;
    private @Nullable Lane roundLane;

    Updates(Framework framework, Phases phases, Meter meter, Steps steps, Origins origins) {
        this.framework = framework;
        this.phases = phases;
        this.meter = meter;
        this.steps = steps;
        this.origins = origins;
    }

    public void trainerOpened() {
        origins.trialBegins();
        synchronized (meter) {
            steps.optimizerSeen();
        }
    }

    public void stepStarted() {
        Lane lane = phases.lane();
        if (lane.steps++ == 0) {
            endRound(lane);
            phases.enter(lane, Phase.UPDATE);
        }
    }

    public void stepEnded(boolean failed) {
        Lane lane = phases.lane();
        if (lane.steps > 0 && --lane.steps == 0) {
            synchronized (meter) {
                phases.leave(lane);
                if (!failed) {
                    phases.considerPeak(lane);
                    phases.endStep(lane, Kind.TRAIN);
                }
            }
        }
    }

    public void updateStarted(Object weight) {
        Lane lane = phases.lane();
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
                phases.enter(lane, Phase.UPDATE);
            }
        }
    }

    public void updateEnded() {
        Lane lane = phases.lane();
        if (lane.steps == 0
                && lane.updates > 0
                && --lane.updates == 0
                && !lane.round.recorded
                && !lane.round.expectsMore()) {
            phases.leave(lane);
            if (lane.round.isComplete()) {
                recordRound(lane);
            }
        }
    }

    void endRound(Lane lane) {
        endRoundOfDeadThread(lane);
        if (lane.round.isOpen()) {
            recordRound(lane);
            lane.round.close();
        }
    }

    private void endRoundOfDeadThread(Lane current) {
        Lane other = roundLane;
        if (other != null && other != current && other.hasEnded()) {
            synchronized (meter) {
                finish();
                roundLane = null;
            }
        }
    }

    private void recordRound(Lane lane) {
        synchronized (meter) {
            if (!lane.round.recorded) {
                lane.round.recorded = true;
                if (lane.phase == Phase.UPDATE) {
                    phases.leave(lane);
                }
                phases.endStep(lane, Kind.TRAIN);
            }
        }
    }

    /** Nothing follows a thread's last round. Callers hold the meter's lock. */
    void finish() {
        if (roundLane != null && roundLane.round.isOpen()) {
            recordRound(roundLane);
        }
    }
}
