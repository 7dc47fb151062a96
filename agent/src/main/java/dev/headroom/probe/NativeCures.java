package dev.headroom.probe;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** What the cures need of the probe's library, which must be loaded. A handle must stay open for the call. */
public final class NativeCures {
    private static volatile Reclaimer reclaimer = (failures, device, bytes, caller) -> false;

    /** {@code reclaim.h} says what it is asked. */
    public interface Reclaimer {
        boolean reclaim(int failures, int device, long bytes, long caller);
    }

    private NativeCures() {}

    /** {@code loans.h} documents these three. */
    public static native boolean beginLoan(long handle, ByteBuffer buffer, long id);

    public static native long loanOf(long handle);

    public static native long takeEndedLoan();

    /** Whether the direct buffer is a view of another. */
    public static native boolean isSlice(ByteBuffer buffer);

    /** Whether anything but this handle has the leaf tensor, or has its gradient. */
    public static native boolean isShared(long handle);

    /**
     * Runs a full collection in which this array does not count as a reference, and so clears the elements that nothing
     * else reaches, not even a finalizer. It clears no soft reference, and no weak one to an {@code arrayType}. It works
     * under {@code -XX:+DisableExplicitGC}.
     */
    public static native void collect(@Nullable Object[] objects, Class<?> arrayType);

    /** With null, the allocators are as they were. */
    public static void retryAllocations(@Nullable Reclaimer reclaim) {
        if (reclaim != null) {
            reclaimer = reclaim;
        }
        retryAllocations(reclaim != null);
    }

    private static native void retryAllocations(boolean wanted);

    /** Called by the allocators, on any thread. */
    static boolean reclaim(int failures, int device, long bytes, long caller) {
        return reclaimer.reclaim(failures, device, bytes, caller);
    }

    /** An allocation that would take the device past it is told to the reclaimer first. */
    public static native void setCeiling(int device, long bytes);

    public static native void lowerCeilingTo(int device, long bytes);

    public static native long allocated(int device);

    /** Whether the driver says that a device cannot do what expandable segments need. */
    public static native boolean lacksVirtualMemory();

    /** Takes what {@code PYTORCH_CUDA_ALLOC_CONF} does. Returns false if libtorch would not have it. */
    public static native boolean configureCudaAllocator(String settings);

    public static native void trimMalloc();

    /** {@code script_files.h} has more on these three. */
    public static native boolean connectScriptFiles();

    /** Returns the module's size, or -1 if libtorch failed. Without a stream and a chunk to write with, it only counts. */
    public static native long saveScript(long module, @Nullable OutputStream out, byte @Nullable [] chunk)
            throws IOException;

    public static native long loadScript(String path, int device, boolean mapLocation, Class<?> error);
}
