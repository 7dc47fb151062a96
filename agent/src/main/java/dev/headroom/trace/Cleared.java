package dev.headroom.trace;

/** Withdraws a finding that proved harmless. */
public record Cleared(long id, long step, long time, String reason) implements TraceRecord {}
