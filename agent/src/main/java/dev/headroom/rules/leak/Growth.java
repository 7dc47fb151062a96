package dev.headroom.rules.leak;

import dev.headroom.ledger.Progress;

/**
 * How one figure has moved so far. A climb goes from the floor to the high, and ends when half of it is freed.
 *
 * @param rises how often the climb has reached a new high
 * @param longestPause in steps and ticks, between two of those
 * @param earlier the tallest climb that has ended or levelled off
 * @param falls how many climbs of about that height have been freed
 */
record Growth(
        State state, long floor, long high, Progress highAt, long rises, long longestPause, long earlier, int falls) {
    enum State {
        QUIET,
        /** It has just reached a new high. */
        GROWING,
        /** It has just been flat for long enough. */
        LEVEL,
        /** Its climb has just ended. */
        FREED
    }

    static Growth from(long floor) {
        return new Growth(State.QUIET, floor, floor, Progress.START, 0, 0, 0, 0);
    }

    long height() {
        return high - floor;
    }

    /** A full cache still wanders, and an epoch may be longer than the last, so only twice their size is news. */
    boolean isAboveEarlier() {
        return height() > 2 * earlier;
    }

    /** Then it is not this that has used up the room, however little is left. */
    boolean isAsFullAsEarlier() {
        return !isAboveEarlier() && height() - earlier < LeakPolicy.NOTABLE_BYTES;
    }
}
