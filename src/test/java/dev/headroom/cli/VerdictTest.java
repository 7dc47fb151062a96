package dev.headroom.cli;

import static dev.headroom.harness.Records.END;
import static dev.headroom.harness.Records.HOST;
import static dev.headroom.harness.Records.RUN;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Ending;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Limit;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Which endings are deaths, and what is forecast after each. */
class VerdictTest {
    private static final Ending SIGTERM = Ending.ofExit(9, Ending.How.SIGNAL, 143, "SIGTERM", "", List.of());
    private static final Ending EXCEPTION =
            new Ending(9, Ending.How.EXCEPTION, 1, "java.io.IOException", "main", false, 0, "", List.of());
    private static final Failure FAILURE =
            new Failure(7, Phase.NONE, "", HOST, List.of(), List.of(), List.of(), List.of(), List.of());

    @TempDir
    Path folder;

    private static Step step(Kind kind, Phase... phases) {
        List<Step.Span> spans = Stream.of(phases)
                .map(phase -> new Step.Span(phase, 0, 1, List.of()))
                .toList();
        return new Step(kind, 50, 5, "main", List.of(), HOST, spans, 0, 0, List.of());
    }

    private static Finding leak(Limit limit) {
        String message = "cpu grows by 2.0 MiB a step" + limit.forecast(Limit.Condition.NONE, "near step 128")
                + "; 100 MiB so far";
        return new Finding(
                1,
                "leak",
                Finding.Level.WARN,
                9,
                1,
                "cpu",
                100 * MIB,
                128,
                "",
                List.of("Train.java:41"),
                message,
                "",
                "close it",
                false,
                0,
                List.of(),
                List.of(),
                "");
    }

    private Path trace(TraceRecord... records) throws IOException {
        return Records.write(folder.resolve("run.jsonl"), records);
    }

    /** The text, and then the data of the page. */
    private String report(Path trace) throws IOException {
        Path page = folder.resolve("page.html");
        return Commands.run("report", trace, "--html", page).succeeded().out()
                + Files.readString(page).replaceAll("(?s).*?(\\{\"version\":[^\n]*).*", "$1");
    }

    @ParameterizedTest
    @EnumSource(names = {"PREDICT", "EVAL"})
    void aHealthyServerIsStoppedAndPasses(Kind kind) throws IOException {
        Path trace = trace(RUN, step(kind), SIGTERM, END);

        assertThat(report(trace))
                .startsWith("The run was stopped by SIGTERM after " + kind + " step 50, with no warnings.")
                .containsIgnoringCase("\"status\":\"fits\"");
        assertThat(Commands.run("check", trace).succeeded().out()).startsWith("PASS");
    }

    static Stream<List<TraceRecord>> notHealthyServers() {
        return Stream.of(
                List.of(step(Kind.TRAIN), step(Kind.PREDICT)),
                List.of(step(Kind.TICK, Phase.BACKWARD), step(Kind.EVAL)),
                List.of(step(Kind.TICK)),
                List.of(FAILURE, step(Kind.PREDICT)),
                List.of(EXCEPTION, step(Kind.PREDICT)),
                List.of(step(Kind.PREDICT), leak(Limit.HOST)));
    }

    @ParameterizedTest
    @MethodSource("notHealthyServers")
    void anyOtherRunThatASignalEndsFails(List<TraceRecord> records) throws IOException {
        Outcome check = Commands.run(
                "check",
                trace(Stream.of(List.of(RUN), records, List.of(SIGTERM, END))
                        .flatMap(List::stream)
                        .toArray(TraceRecord[]::new)));

        assertThat(check.out()).startsWith("FAIL end: The run was stopped by SIGTERM");
        assertThat(check.status()).isOne();
    }

    @Test
    void theReportNamesTheLimitThatTheFindingDoes() throws IOException {
        assertThat(report(trace(RUN, step(Kind.TRAIN), leak(Limit.DIRECT_BUFFERS), END)))
                .startsWith("A longer run will not fit: the memory for direct buffers will be full near step 128.")
                .contains("A leak would fill the memory for direct buffers near step 128.")
                .doesNotContain("the host will be full", "fill the host");
    }

    @ParameterizedTest
    @EnumSource
    void nothingIsForecastAfterADeath(Limit limit) throws IOException {
        Path trace = trace(RUN, step(Kind.TRAIN), leak(limit), EXCEPTION, END);

        assertThat(report(trace) + Commands.run("check", trace).out())
                .contains("It also had a leak at Train.java:41.", "cpu grows by 2.0 MiB a step; 100 MiB so far")
                .doesNotContain("step 128", "\"fullAtStep\"");
    }

    @Test
    void norAfterOneThatLeftNoRecord() throws IOException {
        Finding refusal = Records.warning(2, "out-of-memory", "cpu", 1);

        assertThat(report(trace(RUN, step(Kind.TRAIN), leak(Limit.HOST), FAILURE, refusal)))
                .contains("after an allocation had failed, with a leak at Train.java:41.")
                .doesNotContain("step 128");
    }

    @Test
    void aRunThatWasOnlyInterruptedIsToldWhatItsLeakWouldHaveDone() throws IOException {
        assertThat(report(trace(RUN, step(Kind.PREDICT), leak(Limit.HOST), SIGTERM, END)))
                .contains("a leak that would have filled the host near step 128");
    }
}
