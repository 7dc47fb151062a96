package dev.headroom.trace;

import java.util.List;

/** A part of a window of single allocations. A window begins with an allocation for each array that is open. */
public record Allocations(long window, long step, List<List<Frame>> stacks, List<Allocation> events)
        implements TraceRecord {

    /** Stacks list the innermost frame first. */
    public record Frame(String file, int line, String method) {
        @Override
        public String toString() {
            return line > 0 ? file + ":" + line : method;
        }
    }

    /** The stack is an index into the record's own stacks. */
    public record Allocation(
            String device, long address, long bytes, @Sparse boolean free, long time, int stack) {}
}
