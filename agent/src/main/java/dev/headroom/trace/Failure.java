package dev.headroom.trace;

import java.util.List;

/** An allocation failed. The message is the exception's. */
public record Failure(long time, Phase phase, String message, HostMemory host, List<String> sites)
        implements TraceRecord {}
