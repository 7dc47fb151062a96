package dev.headroom.output;

import dev.headroom.support.Text;
import dev.headroom.trace.Finding;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.TraceRecord;
import java.lang.reflect.Method;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The application's SLF4J if it has a provider, else standard error. */
final class LogTarget implements Log {
    private static final String PREFIX = "[headroom] ";

    private final ClassLoader application;
    private @Nullable Slf4j slf4j;
    private boolean lookedUp;

    private record Slf4j(Object logger, Method info, Method warn) {}

    LogTarget(ClassLoader application) {
        this.application = application;
    }

    @Override
    public void print(boolean warning, String text, TraceRecord about) {
        String message = PREFIX + text;
        try {
            if (!lookedUp) {
                lookedUp = true;
                slf4j = lookUp();
            }
            if (slf4j != null) {
                // The logger starts its line with the level, and scripts look for "WARN rule:", so each has a line of
                // its own.
                (warning ? slf4j.warn : slf4j.info)
                        .invoke(
                                slf4j.logger,
                                warning && about instanceof Finding finding
                                        ? "Headroom: " + RuleNames.explain(finding.rule()) + System.lineSeparator()
                                                + message
                                        : message);
                return;
            }
        } catch (ReflectiveOperationException | LinkageError e) {
            Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
            if (cause instanceof OutOfMemoryError full) {
                throw full;
            }
            slf4j = null;
            System.err.println(PREFIX + "the application's logger threw " + Text.oneLine(cause.toString())
                    + ", so the log goes to standard error from here on");
        }
        System.err.println(message);
    }

    /** DJL logs through SLF4J itself, so by now that has looked for its provider. */
    private @Nullable Slf4j lookUp() throws ReflectiveOperationException {
        Thread.currentThread().setContextClassLoader(application);
        Object logger = application
                .loadClass("org.slf4j.LoggerFactory")
                .getMethod("getLogger", String.class)
                .invoke(null, "headroom");
        Class<?> type = application.loadClass("org.slf4j.Logger");
        return logger.getClass().getName().equals("org.slf4j.helpers.NOPLogger")
                ? null
                : new Slf4j(logger, type.getMethod("info", String.class), type.getMethod("warn", String.class));
    }
}
