package dev.headroom.trace;

/** Marks a trace that was compacted, and counts the steps whose records that took. */
public record Thinned(long steps) implements TraceRecord {}
