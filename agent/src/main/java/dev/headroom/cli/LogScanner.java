package dev.headroom.cli;

import dev.headroom.rules.OomMessage;
import dev.headroom.trace.Lines;
import java.io.IOException;
import java.io.InputStream;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the out-of-memory messages in a log of any size, as it was pasted. */
final class LogScanner {
    private static final int MAX_MESSAGES = 5;
    private static final int CHUNK = 1 << 16;
    private static final String CLOCK = "\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d{1,9})?";

    /** What loggers, containers and quoting put before each line, and so into the middle of a wrapped message. */
    private static final Pattern PREFIX = Pattern.compile("\\h*(?:"
            + String.join(
                    "|",
                    "\\d{2,4}[-/]\\d\\d[-/]\\d{2,4}[T ]" + CLOCK + "(?:Z|[+-]\\d\\d:?\\d\\d| UTC)?",
                    "[A-Z][a-z]{2} [ \\d]\\d " + CLOCK + " \\S{1,64} \\S{1,64}:",
                    CLOCK,
                    "\\[[^\\]]{0,80}\\]:?",
                    "std(?:out|err) [FP] ",
                    "(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|SEVERE)\\b:?",
                    "[\\w.$-]{1,120}\\h{1,20}(?:\\||-) ",
                    "[>|#]|- ")
            + ")");

    private final Set<OomMessage> messages = new LinkedHashSet<>();
    private final StringBuilder text = new StringBuilder();

    private LogScanner() {}

    /** The first few that differ. */
    static List<OomMessage> scan(InputStream log) throws IOException {
        LogScanner scanner = new LogScanner();
        Lines lines = new Lines(log);
        while (scanner.messages.size() < MAX_MESSAGES && lines.advance()) {
            scanner.text.append(OomMessage.squeeze(withoutPrefix(OomMessage.withoutColour(lines.text()))));
            if (scanner.text.length() > CHUNK) {
                scanner.take(scanner.text.length() - OomMessage.MAX_LENGTH);
            }
        }
        scanner.take(scanner.text.length());
        return scanner.messages.stream().limit(MAX_MESSAGES).toList();
    }

    private static String withoutPrefix(String line) {
        Matcher prefix = PREFIX.matcher(line);
        // A bracket may hold the message itself.
        while (prefix.lookingAt() && OomMessage.find(OomMessage.squeeze(prefix.group()), 0) < 0) {
            prefix.region(prefix.end(), line.length());
        }
        return line.substring(prefix.regionStart());
    }

    /** Reads the messages that start before {@code end}, which are whole by now, and forgets that much of the text. */
    private void take(int end) {
        for (int at = OomMessage.find(text, 0); at >= 0 && at < end; at = OomMessage.find(text, at + 1)) {
            OomMessage.parse(text.substring(at, Math.min(text.length(), at + OomMessage.MAX_LENGTH)))
                    .ifPresent(messages::add);
        }
        text.delete(0, end);
    }
}
