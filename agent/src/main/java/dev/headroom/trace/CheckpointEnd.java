package dev.headroom.trace;

import dev.headroom.support.Sizes;
import java.util.List;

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
        HostMemory host,
        @Sparse List<Usage> devices)
        implements TraceRecord {
    /** To follow the call's name. */
    public String describeCost() {
        return (failed ? " failed after " : " took ") + (time - start) / 1000 + " ms: rss rose by "
                + Sizes.format(rssRise) + " and the heap by " + Sizes.format(heapRise)
                + (copies > 0
                        ? "; it left " + Sizes.format(copies) + " of host copies open"
                                + (host.copies() > copies
                                        ? ", which makes " + Sizes.format(host.copies()) + " in all"
                                        : "")
                        : "");
    }
}
