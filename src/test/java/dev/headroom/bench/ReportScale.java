package dev.headroom.bench;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.KIB;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Records;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Json;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** Times {@code report --html} in a 256 MiB heap on a million step records, and on ten million. */
final class ReportScale {
    private static final long SPIKE = 7_777_777_777L;

    private ReportScale() {}

    static void run(Path folder) throws Exception {
        for (long steps : List.of(1_000_000L, 10_000_000L)) {
            Path trace = folder.resolve("long.jsonl");
            Path page = folder.resolve("long.html");
            write(trace, steps);
            long start = System.nanoTime();
            Child.run(folder, Jvm.JAVA, "-Xmx256m", "-jar", Jvm.JAR, "report", trace, "--html", page, "--force")
                    .succeeded();
            System.out.printf(
                    Locale.ROOT,
                    "%,d steps, %s: %.1f s, a page of %s, peak kept: %b%n",
                    steps,
                    Sizes.format(Files.size(trace)),
                    (System.nanoTime() - start) / 1e9,
                    Sizes.format(Files.size(page)),
                    Pattern.compile("\"peak\":\\[[\\d,]*," + SPIKE)
                            .matcher(Files.readString(page))
                            .find());
            Files.delete(trace);
        }
    }

    private static void write(Path trace, long steps) throws IOException {
        try (OutputStream out = Files.newOutputStream(trace);
                JsonGenerator json = Json.generator(out)) {
            Json.writeLine(json, Records.RUN);
            for (long step = 1; step <= steps; step++) {
                Json.writeLine(json, Records.step(step, step == 654_321 ? SPIKE : GIB + step % 1000 * KIB));
            }
            Json.writeLine(json, Records.END);
        }
    }
}
