package dev.headroom.trace;

import java.io.IOException;

/** A file cannot be read as a trace. The message is one line for the user. */
public final class TraceException extends IOException {
    private static final long serialVersionUID = 1;

    TraceException(String message) {
        super(message);
    }
}
