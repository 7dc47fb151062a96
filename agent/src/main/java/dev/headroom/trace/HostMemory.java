package dev.headroom.trace;

/**
 * The process's host memory.
 *
 * @param others what else counts against the limit, less this process's pages of files, which the kernel can take back
 * @param heapLive the heap in use after the latest collection
 * @param direct all direct buffers, garbage included
 * @param buffers the direct buffers behind open tensors, which also count as CPU tensors
 * @param wrapped the direct buffers that tensors were made from so far
 * @param copies host copies of device tensors that saves made, and that are still open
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
        @Sparse long copies) {

    public static final HostMemory UNKNOWN = new HostMemory(0, 0, 0, 0, 0, 0, 0, 0, 0, 0);

    public long used() {
        return rss + others;
    }

    public long room() {
        return limit - used();
    }
}
