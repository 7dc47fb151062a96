package dev.headroom.trace;

import static dev.headroom.support.Sizes.MIB;

/**
 * One device over a step.
 *
 * @param retained the low point since the step before
 * @param stranded free bytes in segments that cannot be given back, because a part of each is in use
 * @param pinned the least that was stranded at any of the application's readings during the step
 * @param retries how often, so far, the allocator flushed its cache to serve a request
 * @param capacity 0 for the CPU, and while it is unknown
 * @param outside what other processes and the CUDA context hold
 */
public record DeviceMemory(
        String name,
        long allocated,
        @Sparse long reserved,
        long peak,
        long retained,
        @Sparse long stranded,
        @Sparse long pinned,
        @Sparse long retries,
        @Sparse long failures,
        @Sparse long capacity,
        @Sparse long outside)
        implements Named {

    public static final String CPU = "cpu";

    /** What the CUDA allocator takes from the driver for requests up to 1 MiB. Expandable segments have pages of this size. */
    public static final long SMALL_SEGMENT = 2 * MIB;

    /** Likewise for larger requests, though from 10 MiB on each gets a segment of its own size unless they are expandable. */
    public static final long LARGE_SEGMENT = 20 * MIB;

    public boolean isCpu() {
        return name.equals(CPU);
    }

    /** The stranded bytes that even the step's peak made no use of. */
    public long idle() {
        return Math.max(0, Math.min(pinned, reserved - peak));
    }

    /** How much of the device the step needed, to be held against its capacity. */
    public long needed() {
        return peak + idle() + outside;
    }

    /** How much more the step could have used. CPU tensors draw on the host. */
    public long room(HostMemory host) {
        long limit = isCpu() ? host.limit() : capacity;
        return limit == 0 ? Long.MAX_VALUE : Math.max(0, isCpu() ? host.room() : capacity - needed());
    }

    public Usage usage() {
        return new Usage(name, allocated, reserved, peak);
    }
}
