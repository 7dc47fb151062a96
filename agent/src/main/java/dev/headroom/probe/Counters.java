package dev.headroom.probe;

/** One reading of a device's allocator. Mutable, so that reading makes no garbage. */
public final class Counters {
    public long allocated;
    public long reserved;
    public long stranded;
    public long retries;
    public long failures;

    /** Since the previous reading. */
    public long peak;

    /** Since the previous reading, as far as the allocator tells. */
    public long low;

    /** The part of the CPU's allocated bytes that lies in direct buffers. */
    public long buffers;
}
