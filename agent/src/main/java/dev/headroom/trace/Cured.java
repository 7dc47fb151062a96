package dev.headroom.trace;

import dev.headroom.support.Text;
import java.util.List;

/**
 * All that a cure has done so far. Restated as that grows.
 *
 * @param count how often it acted
 * @param bytes the memory that it freed, or kept from being taken
 * @param rescued whether the run would have run out of memory without it
 * @param exhausted why it could do no more, if so
 */
public record Cured(
        long time,
        String cure,
        long count,
        long bytes,
        @Sparse List<String> sites,
        String message,
        @Sparse boolean rescued,
        @Sparse String exhausted)
        implements TraceRecord {
    public String describe() {
        return Text.oneLine(
                "cure=" + cure + " " + message + (sites.isEmpty() ? "" : ", at " + String.join(", ", sites)));
    }
}
