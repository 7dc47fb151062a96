package dev.headroom.probe;

/** What DJL itself can tell about an open tensor. Slower than the probe, but it works with any libtorch. */
public interface TensorReader {
    /** Shape times element size. */
    long nominalBytes(long handle);

    int device(long handle);

    boolean gradMode();
}
