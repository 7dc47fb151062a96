package dev.headroom.recorder;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Forwards of one sort, on one thread, since its last backward. */
final class Streak {
    final boolean training;
    final boolean graph;

    long count;
    /** The most that a backward has consumed at once. */
    long usual;

    boolean abandoned;
    boolean collector;
    int device;
    List<String> layers = List.of();

    @Nullable
    Origin origin;

    /** The least that autograd held as a forward began, or -1 before the first measurement. */
    long baseline = -1;

    long kept;
    long bytes;
    long measureAt;

    /** The first input and output of the latest forward: a handle and a serial for each. */
    final long[] ends = new long[4];

    Streak(boolean training, boolean graph) {
        this.training = training;
        this.graph = graph;
    }

    /** Whether one more forward would be more than any backward has consumed. */
    boolean isAtUsual() {
        return count >= Math.max(usual, training ? 1 : 0);
    }

    void reset() {
        count = 0;
        abandoned = false;
        layers = List.of();
        origin = null;
        baseline = -1;
        kept = 0;
        bytes = 0;
        measureAt = 0;
    }
}
