package dev.headroom.recorder;

import org.jspecify.annotations.Nullable;

/** Finds the current thread's lane. That is asked for every array, so a small table stands before the thread-local. */
final class Lanes {
    private final ThreadLocal<Lane> all = ThreadLocal.withInitial(Lane::new);

    /** Threads may race here, since each trusts only a lane that is its own. */
    private final @Nullable Lane[] recent = new Lane[64];

    Lane current() {
        Thread thread = Thread.currentThread();
        int slot = (int) thread.getId() & (recent.length - 1);
        Lane lane = recent[slot];
        if (lane != null && lane.refersTo(thread)) {
            return lane;
        }
        Lane own = all.get();
        // No live thread loses its slot: a pool may have erased its thread-locals, and it would change lanes midway.
        if (lane == null || lane.refersTo(null)) {
            recent[slot] = own;
        }
        return own;
    }
}
