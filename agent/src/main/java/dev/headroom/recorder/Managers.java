package dev.headroom.recorder;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Counts the open managers, and keeps the lines of those that were sampled. */
final class Managers {
    private static final int SMALLEST_SWEEP = 64;

    private final Framework framework;
    private final Origins origins;
    private final AtomicLong open = new AtomicLong();

    /** Closed ones are swept out later, since looking up every manager that closes would mean hashing it. */
    private final Map<Object, Origin> sampled = new ConcurrentHashMap<>();

    private volatile int sweepAt = SMALLEST_SWEEP;

    Managers(Framework framework, Origins origins) {
        this.framework = framework;
        this.origins = origins;
    }

    void opened(Object manager, boolean isBase) {
        open.incrementAndGet();
        if (isBase) {
            origins.trialBegins();
        }
        Origin origin = origins.ifSampling();
        if (origin != null) {
            sampled.put(manager, origin);
            sweepIfDue();
        }
    }

    private void sweepIfDue() {
        if (sampled.size() >= sweepAt) {
            sampled.keySet().removeIf(framework::isClosed);
            sweepAt = SMALLEST_SWEEP + 2 * sampled.size();
        }
    }

    /** It was open before a live attach. */
    void adopted() {
        open.incrementAndGet();
    }

    void closed() {
        open.decrementAndGet();
    }

    long count() {
        return open.get();
    }

    @Nullable
    Origin originOf(Object manager) {
        return sampled.get(manager);
    }
}
