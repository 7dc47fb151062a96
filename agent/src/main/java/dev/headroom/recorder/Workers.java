package dev.headroom.recorder;

import dev.headroom.trace.Phase;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The threads that run models. With several, a request outlives the steps of the others, so its arrays may be many
 * steps old and yet no leak. Callers hold the meter's lock.
 */
final class Workers {
    /** The longest that a thread is taken to spend on its request outside the model. */
    private static final long IDLE_MICROS = 5_000_000;

    private static final int FEWEST_TO_PRUNE = 64;

    private final Meter meter;
    private final Tensors tensors;
    private final List<Lane> lanes = new ArrayList<>();
    private int pruneAt = FEWEST_TO_PRUNE;

    /** What is older is the model and the data, whichever thread made it. */
    private long firstStepAge = Long.MAX_VALUE;

    /** One thread's part: the ages at which its last two forwards began. A request's input is made between them. */
    static final class State {
        private boolean listed;
        private long previousForward;
        private long latestForward;
    }

    Workers(Meter meter, Tensors tensors) {
        this.meter = meter;
        this.tensors = tensors;
    }

    void forwardBegins(Lane lane) {
        State state = lane.work;
        state.previousForward = state.latestForward;
        state.latestForward = tensors.age;
        if (!state.listed) {
            state.listed = true;
            firstStepAge = Math.min(firstStepAge, tensors.age + 1);
            lanes.add(lane);
            if (lanes.size() >= pruneAt) {
                prune();
            }
        }
    }

    private void prune() {
        lanes.removeIf(Lane::hasEnded);
        pruneAt = Math.max(FEWEST_TO_PRUNE, 2 * lanes.size());
    }

    /** The live ones, besides the current thread. */
    int others() {
        prune();
        int count = 0;
        for (Lane lane : lanes) {
            count += lane.isCurrent() ? 0 : 1;
        }
        return count;
    }

    /** By thread, the age from which its arrays may belong to the work that it has under way. Empty if it works alone. */
    Map<Integer, Long> underWaySince() {
        prune();
        Map<Integer, Long> since = new HashMap<>();
        boolean alone = true;
        for (Lane lane : lanes) {
            if (lane.phase != Phase.NONE || meter.time() - lane.phaseEnd < IDLE_MICROS) {
                since.put(lane.thread, Math.max(firstStepAge, lane.work.previousForward));
                alone &= lane.isCurrent();
            }
        }
        return alone ? Map.of() : since;
    }
}
