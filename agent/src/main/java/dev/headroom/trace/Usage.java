package dev.headroom.trace;

/** A device's allocator at one moment, and its peak over the time that the enclosing record covers. */
public record Usage(String name, long allocated, @Sparse long reserved, long peak) implements Named {}
