package dev.headroom.recorder;

import java.util.concurrent.TimeUnit;

/** Keeps costly work to a share of the wall time, after an allowance that covers a burst. Races only blur it. */
final class Budget {
    private final long allowance;
    private final int oneIn;
    private long lastSpent;
    private volatile long debtEnds = System.nanoTime();

    Budget(long allowanceMillis, int oneIn) {
        allowance = TimeUnit.MILLISECONDS.toNanos(allowanceMillis);
        this.oneIn = oneIn;
    }

    boolean hasAny() {
        return owed() < allowance;
    }

    /** Routine work asks this, and so leaves half for what is urgent. */
    boolean hasPlenty() {
        return owed() < allowance / 2;
    }

    void spentSince(long startNanos) {
        long now = System.nanoTime();
        long spent = now - startNanos;
        // A pause of the JVM inside the work must not shut it down for long, but work that is slow twice pays in full.
        debtEnds = now + (owed() + Math.min(Math.max(allowance, lastSpent), spent)) * oneIn;
        lastSpent = spent;
    }

    private long owed() {
        return Math.max(0, debtEnds - System.nanoTime()) / oneIn;
    }
}
