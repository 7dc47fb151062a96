package dev.headroom.trace;

/**
 * What a save or load did.
 *
 * @param copies the host copies of device tensors that it left open
 */
public record CheckpointEnd(
        long start,
        long time,
        Phase phase,
        String call,
        @Sparse boolean failed,
        long rssPeak,
        long rssRise,
        long heapRise,
        long copies,
        HostMemory host)
        implements TraceRecord {}
