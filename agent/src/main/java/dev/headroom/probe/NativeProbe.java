package dev.headroom.probe;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The JNI library built from {@code agent/src/main/cpp}. A handle is a DJL array's, and must stay open for the call. */
final class NativeProbe {
    private static boolean loaded;

    private NativeProbe() {}

    static synchronized void load(NativeLibraries libraries) throws IOException {
        if (!loaded) {
            libraries.load("dev/headroom/probe/" + NativeLibraries.platform() + "/libheadroom.so");
            loaded = true;
        }
    }

    static synchronized boolean isLoaded() {
        return loaded;
    }

    /** Looks only in a library that is already loaded, unless {@code load} is set. */
    static native boolean hasSymbol(String library, String name, boolean load);

    /** Wraps the CPU allocator. Returns false if libtorch would not have it. */
    static native boolean startCounting();

    static native void stopCounting();

    /** The minor number of the loaded libtorch 2, or -1. */
    static native int loadedRelease();

    static native boolean knows(int release);

    /** For a release that it knows. Returns false if this libtorch has no CUDA. */
    static native boolean connectCuda(int release);

    /** Where the next two methods leave their figures, as longs. */
    static native ByteBuffer reading();

    /** Reads live, peak, low and adopted bytes, and starts a new peak and low. */
    static native void readCpu();

    /**
     * Reads allocated bytes, their peak since the previous reading, reserved and stranded bytes, retries, failures, and
     * the totals of {@code workspaces.h}.
     */
    static native boolean readCuda(int cudaIndex);

    /** Whether the block at this address on a GPU is one of cuBLAS's workspaces. */
    static native boolean isWorkspace(long address);

    /** From the properties that libtorch has cached. Fills in the 16 bytes of the UUID. */
    static native long cudaCapacity(int cudaIndex, byte[] uuid);

    /**
     * The storage's bytes from bit 9 up, in bit 8 whether it is on the CPU but uncounted, and the device below. From now
     * on the storage is known to be no workspace.
     */
    static native long describe(long handle);

    /** Counts a tensor's uncounted storage, and returns the address that releases it. */
    static native long adopt(long handle);

    static native void release(long address);

    /** Of the tensor's storage. */
    static native long address(long handle);

    /** The address and the bytes of the storage of the tensor's gradient. */
    static native void readGradient(long handle, long[] out);

    /** Fills in the components of {@link References}, in their order. */
    static native void countReferences(long handle, long[] out);

    static native long takeThreadPeak();

    static native long threadBytes();

    static native boolean gradMode();

    static native boolean requiresGrad(long handle);

    /** Whether the tensor is the result of operations that autograd recorded. */
    static native boolean hasGraph(long handle);

    /** Fills in the bytes that glibc's malloc has handed out, and those that it holds free. */
    static native void readMalloc(long[] out);

    /** {@code exhaustion.h} documents these three. */
    static native void watchExhaustion(boolean wanted);

    static native @Nullable String exhaustion();

    static native void clearExhaustion();

    /** Null if the JVM will not have its heap walked. {@code heap_walk.h} documents the next three. */
    static native Class<?> @Nullable [] loadedClasses();

    static native Object @Nullable [] reachable(Class<?>[] classes, byte[] roles, long nanos, Object @Nullable [] only);

    static native long walkCpuNanos();

    static native Object @Nullable [] keeper(Class<?>[] classes, byte[] roles, long nanos, Object[] wanted);

    /** {@code event_log.h} documents these three. */
    static native void startEvents(int log, int capacity);

    static native int labelEvents(int log, int from, int label, boolean anyThread);

    /** Fills in five longs for each event, and returns the number of events. */
    static native int stopEvents(int log, long[] out);
}
