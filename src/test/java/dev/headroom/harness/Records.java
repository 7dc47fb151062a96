package dev.headroom.harness;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.End;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Json;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import dev.headroom.trace.Usage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Records made up for the tests of what reads them. */
public final class Records {
    public static final HostMemory HOST = host(GIB);
    public static final Run RUN = new Run(
            1,
            4711,
            "node",
            "2026-01-01T00:00:00Z",
            "",
            false,
            false,
            GIB,
            GIB,
            Map.of("djl", "0.36.0"),
            Map.of(),
            List.of());
    public static final End END = new End(1, 0, 0, false);

    private Records() {}

    public static HostMemory host(long rss) {
        return new HostMemory(rss, 16 * GIB, 0, 100 * MIB, 200 * MIB, 50 * MIB, 0, 0, 0, 0, 0, 0, 0, 0);
    }

    /** A step on an 8 GiB device. */
    public static Step step(long number, long peak) {
        List<Usage> usage = List.of(new Usage("cuda:0", peak / 2, peak, peak));
        long start = 1000 * number;
        return new Step(
                Kind.TRAIN,
                number,
                start + 900,
                "main",
                List.of(new DeviceMemory("cuda:0", peak / 2, peak, peak, peak / 4, 0, 0, 0, 0, 8 * GIB, 0)),
                HOST,
                List.of(
                        new Step.Span(Phase.FORWARD, start, 300, usage),
                        new Step.Span(Phase.BACKWARD, start + 300, 300, usage),
                        new Step.Span(Phase.UPDATE, start + 600, 300, usage)),
                20,
                3,
                List.of());
    }

    public static Finding warning(long id, String rule, String device, long bytes) {
        return new Finding(
                id,
                rule,
                Finding.Level.WARN,
                1,
                1,
                device,
                bytes,
                0,
                "",
                List.of("Train.java:41"),
                "it grows",
                "",
                "close it",
                false,
                0,
                List.of(),
                List.of(),
                "");
    }

    public static byte[] bytes(List<? extends TraceRecord> records) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        try (JsonGenerator json = Json.generator(out)) {
            for (TraceRecord record : records) {
                Json.writeLine(json, record);
            }
        }
        return out.toByteArray();
    }

    public static Path write(Path file, TraceRecord... records) throws IOException {
        return Files.write(file, bytes(List.of(records)));
    }
}
