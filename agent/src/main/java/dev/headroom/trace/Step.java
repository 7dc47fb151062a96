package dev.headroom.trace;

import java.util.List;

/**
 * The memory at the end of a step.
 *
 * @param arrays the NDArrays that are open
 * @param managers the NDManagers that are open
 */
public record Step(
        Kind kind,
        long step,
        long time,
        String thread,
        List<DeviceMemory> devices,
        HostMemory host,
        @Sparse List<Span> phases,
        long arrays,
        long managers)
        implements TraceRecord {

    /** One phase of the step, with each device as the phase left it. */
    public record Span(Phase phase, long start, long micros, List<Usage> devices) {
        public long end() {
            return start + micros;
        }
    }
}
