package dev.headroom.probe;

/** What cure=offload needs of the probe's library, which must be loaded. {@code offload.h} says how it works. */
public final class NativeOffload {
    /** {@code lackedRoom} is whether a storage stayed because the host or the disk would not take it. */
    public record Moved(long bytes, boolean lackedRoom) {}

    private NativeOffload() {}

    /** Returns false if this libtorch lacks something. It changes nothing. */
    public static native boolean connect(boolean withCuda);

    /** A path that ends in {@code XXXXXX}. */
    public static native void nameFileAfter(String pattern);

    /** Only tensors that are saved for backward while this is on can be moved. They come back even once it is off. */
    public static native void hookAutograd(boolean wanted);

    /** The handle must not be used or deleted until the offer has ended. Returns 0 if its tensor cannot be moved. */
    public static native long offerState(long handle);

    /** Ends the offer, with the tensor on its device. If it throws an {@code error}, the offer stands. */
    public static native void takeBack(long offer, Class<?> error);

    /** Ends the offer for a handle that is about to be deleted. */
    public static native void abandon(long offer);

    /** Moves the optimizer's {@code state}, or else what is saved for backward. */
    public static Moved move(int device, boolean state, long wanted, long room) {
        long packed = moveOut(device, state, wanted, room);
        return new Moved(packed >> 1, (packed & 1) != 0);
    }

    private static native long moveOut(int device, boolean state, long wanted, long room);

    public static native long bytesAway(int device);

    /** The time of all copies from and to the device so far. */
    public static native long copyNanos(int device);

    public static native boolean hasSavedTensors();

    /** As the driver tells. */
    public static native long freeOnCurrentGpu();
}
