package dev.headroom.trace;

/**
 * The JVM shut down, or the agent was detached.
 *
 * @param dropped the records that the trace's target was too slow for
 */
public record End(
        long time,
        long agentErrors,
        @Sparse long dropped,
        @Sparse boolean detached) implements TraceRecord {}
