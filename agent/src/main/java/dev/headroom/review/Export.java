package dev.headroom.review;

import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.util.Optional;

/** Converts a trace as it is read. */
public interface Export {
    void write(TraceRecord record) throws IOException;

    /** Returns what the user should know about the result, if anything. */
    Optional<String> finish() throws IOException;
}
