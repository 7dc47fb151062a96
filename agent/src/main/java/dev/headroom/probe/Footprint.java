package dev.headroom.probe;

/** The memory behind one open array. Mutable, so that the recorder can reuse it and make no garbage. */
public class Footprint {
    public long handle;
    public int device;

    /** The size of its storage, which views share. */
    public long bytes;

    /** The address under which the probe counts a storage that libtorch did not allocate, or 0. */
    long adopted;
}
