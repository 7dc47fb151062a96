package dev.headroom.sites;

import dev.headroom.trace.Allocations.Frame;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Kotlin's map of a class's lines, in the format of JSR 45. The code of inline functions gets numbers past the end of the file. One
 * stratum says where that code was written, and another which line of the file called it.
 */
final class SourceMap {
    private static final Pattern FILE = Pattern.compile("(?m)^\\+ (\\d+) (.+)\\n(.+)$");
    private static final Pattern LINES =
            Pattern.compile("(?m)^(\\d{1,9})#(\\d+)(?:,(\\d{1,9}))?:(\\d{1,9})(?:,(\\d{1,9}))?$");

    private final String written;
    private final String called;

    private record Source(String file, String path, int line) {}

    SourceMap(String text) {
        written = stratum(text, "Kotlin");
        called = stratum(text, "KotlinDebug");
    }

    private static String stratum(String text, String name) {
        return Stream.of(text.split("\\*S ", -1))
                .filter(part -> part.startsWith(name + "\n"))
                .findFirst()
                .orElse("");
    }

    /** The inlined line, unless Kotlin's own library has it, and then the line that called it. */
    List<Frame> resolve(Frame compiled) {
        List<Frame> frames = new ArrayList<>();
        Optional<Source> call = find(called, compiled.line());
        find(written, compiled.line())
                .filter(source -> source.line != compiled.line() || !source.file.equals(compiled.file()))
                .filter(source -> !source.path.matches("kotlinx?/.*") && !source.file.equals("fake.kt"))
                .ifPresent(source -> frames.add(new Frame(source.file, source.line, "an inline function")));
        call.ifPresent(source -> frames.add(new Frame(source.file, source.line, compiled.method())));
        return frames.isEmpty() ? List.of(compiled) : frames;
    }

    private static Optional<Source> find(String stratum, int line) {
        for (MatchResult range : LINES.matcher(stratum).results().toList()) {
            int offset = line - Integer.parseInt(range.group(4));
            int each = Math.max(1, Integer.parseInt(Objects.requireNonNullElse(range.group(5), "1")));
            if (offset >= 0 && offset / each < Integer.parseInt(Objects.requireNonNullElse(range.group(3), "1"))) {
                return FILE.matcher(stratum)
                        .results()
                        .filter(file -> file.group(1).equals(range.group(2)))
                        .findFirst()
                        .map(file -> new Source(
                                file.group(2), file.group(3), Integer.parseInt(range.group(1)) + offset / each));
            }
        }
        return Optional.empty();
    }
}
