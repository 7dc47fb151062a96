package dev.headroom.trace;

/** Something that the agent says about itself, such as what it cannot see. */
public record Notice(long time, String message) implements TraceRecord {}
