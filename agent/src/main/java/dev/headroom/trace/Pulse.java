package dev.headroom.trace;

import java.util.List;

/** A sign of life while no step ends, so that the trace of a killed run shows where it was. */
public record Pulse(long time, Phase phase, List<Usage> devices, HostMemory host) implements TraceRecord {}
