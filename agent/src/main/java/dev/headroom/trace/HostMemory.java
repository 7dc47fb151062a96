package dev.headroom.trace;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;

/**
 * The process's host memory.
 *
 * @param others what else counts against the limit, less this process's pages of files, which the kernel can take back
 * @param heapLive the heap in use after the latest collection
 * @param direct all direct buffers, garbage included
 * @param buffers the direct buffers behind open tensors, which also count as CPU tensors
 * @param wrapped the direct buffers that tensors were made from so far
 * @param copies host copies of device tensors that saves made, and that are still open
 * @param tmpfs the part of {@code others} that is files in memory, or other processes' shared memory
 * @param kernel the part of {@code others} that is the kernel's
 * @param swapped what this process has in swap
 * @param overflow how far past the limit swap and throttling put off the kill
 */
public record HostMemory(
        long rss,
        long limit,
        @Sparse long others,
        long heap,
        @Sparse long heapCommitted,
        @Sparse long heapLive,
        @Sparse long direct,
        @Sparse long buffers,
        @Sparse long wrapped,
        @Sparse long copies,
        @Sparse long tmpfs,
        @Sparse long kernel,
        @Sparse long swapped,
        @Sparse long overflow) {

    public static final HostMemory UNKNOWN = new HostMemory(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);

    public long used() {
        return rss + others;
    }

    public long room() {
        return limit - used();
    }

    /** {@code Long.MAX_VALUE} where no limit is known. */
    public long roomOrUnlimited() {
        return limit > 0 ? room() : Long.MAX_VALUE;
    }

    /** What counts against the limit, in words. */
    public String describeUse() {
        return Sizes.format(rss) + " resident"
                + part(tmpfs, "in tmpfs files or shared memory") + part(kernel, "in the kernel")
                + part(others - tmpfs - kernel, "in other processes")
                + (swapped > MIB ? ", and " + Sizes.format(swapped) + " more in swap" : "");
    }

    private static String part(long bytes, String where) {
        return bytes > MIB ? ", " + Sizes.format(bytes) + " " + where : "";
    }

    public String describeLimit() {
        return overflow > 0
                ? "At the limit the kernel slows the process down by swapping or throttling, and "
                        + Sizes.format(overflow) + " later kills it without a message"
                : "At the limit the kernel kills the process without a message";
    }
}
