package dev.headroom.recorder;

import dev.headroom.trace.Phase;
import java.util.HashMap;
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

    /** By thread, since a pool that erases its thread-locals gives one thread many lanes. */
    private final Map<Integer, Worker> workers = new HashMap<>();

    private int pruneAt = FEWEST_TO_PRUNE;
    private boolean overlapped;

    /** What is older is the model and the data, whichever thread made it. */
    private long firstStepAge = Long.MAX_VALUE;

    /** The ages at which a thread's last two forwards began. A request's input is made between them. */
    static final class Worker {
        private Lane lane;
        private long previousForward;
        private long latestForward;

        private Worker(Lane lane) {
            this.lane = lane;
        }
    }

    Workers(Meter meter, Tensors tensors) {
        this.meter = meter;
        this.tensors = tensors;
    }

    void forwardBegins(Lane lane) {
        Worker worker = lane.worker != null ? lane.worker : enlist(lane);
        worker.previousForward = worker.latestForward;
        worker.latestForward = tensors.age;
    }

    private Worker enlist(Lane lane) {
        if (workers.size() >= pruneAt) {
            prune();
        }
        firstStepAge = Math.min(firstStepAge, tensors.age + 1);
        Worker worker = workers.computeIfAbsent(lane.thread, thread -> new Worker(lane));
        worker.lane = lane;
        lane.worker = worker;
        return worker;
    }

    private void prune() {
        workers.values().removeIf(worker -> worker.lane.hasEnded());
        pruneAt = Math.max(FEWEST_TO_PRUNE, 2 * workers.size());
    }

    void stepEnds() {
        overlapped = overlapped || meter.isAnotherThreadInAModel();
    }

    boolean haveOverlapped() {
        return overlapped;
    }

    /** The live ones. */
    int count() {
        prune();
        return workers.size();
    }

    /** By thread, the age from which its arrays may belong to the work that it has under way. */
    Map<Integer, Long> underWaySince() {
        Map<Integer, Long> since = new HashMap<>();
        if (overlapped) {
            prune();
            workers.forEach((thread, worker) -> {
                if (worker.lane.phase != Phase.NONE || meter.time() - worker.lane.phaseEnd < IDLE_MICROS) {
                    since.put(thread, Math.max(firstStepAge, worker.previousForward));
                }
            });
        }
        return since;
    }
}
