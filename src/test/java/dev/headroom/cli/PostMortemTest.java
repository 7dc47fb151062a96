package dev.headroom.cli;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Ending;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Pulse;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What report and check say of traces that have no end, or nothing in them. */
class PostMortemTest {
    private static final long SECOND = 1_000_000;
    private static final long LIMIT = 230 * MIB;

    @TempDir
    Path folder;

    private final List<TraceRecord> records = new ArrayList<>(List.of(Records.RUN));

    private static HostMemory host(long mebibytes, long swap) {
        return new HostMemory(mebibytes * MIB, LIMIT, 0, 20 * MIB, 0, 0, 0, 0, 0, 0, 0, 0, 0, swap);
    }

    /** Ten steps a second, for five seconds. */
    private void train(LongUnaryOperator mebibytesAtStep, long swap) {
        for (long step = 1; step <= 50; step++) {
            records.add(new Step(
                    Kind.TRAIN,
                    step,
                    step * SECOND / 10,
                    "main",
                    List.of(),
                    host(mebibytesAtStep.applyAsLong(step), swap),
                    List.of(),
                    0,
                    0,
                    List.of()));
        }
    }

    private Path trace() throws IOException {
        return Files.write(folder.resolve("run.jsonl"), Records.bytes(records));
    }

    private String report() throws IOException {
        return Commands.run("report", trace()).succeeded().out();
    }

    @ParameterizedTest
    @ValueSource(ints = {170, 200, 229, 240})
    void aLevelRunNearItsLimitDiedOfAnUnknownCause(int mebibytes) throws IOException {
        train(step -> Math.min(mebibytes, 20 * step), 0);

        assertThat(report())
                .contains("The cause is unknown", "near the limit but level")
                .doesNotContain("needs more");
    }

    @Test
    void aClimbThatWasAboutToReachTheLimitIsTheCause() throws IOException {
        train(step -> 20 + 4 * step, 0);

        assertThat(report()).contains("10.0 MiB below the host limit", "the job needs more host memory than it has");
    }

    @Test
    void withSwapLeftTheLimitKillsNothing() throws IOException {
        train(step -> 20 + 4 * step, GIB);

        assertThat(report()).contains("The cause is unknown").doesNotContain("needs more");
    }

    @Test
    void theHeadlineHasALeakThatWasStillFarFromTheLimit() throws IOException {
        train(step -> 120 + step, 0);
        records.add(new Finding(
                1,
                "leak",
                Finding.Level.WARN,
                9,
                1,
                "cpu",
                MIB,
                110,
                "",
                List.of("Train.java:41"),
                "it grows",
                "",
                "close it",
                false,
                0,
                List.of(),
                List.of(),
                ""));

        assertThat(report())
                .startsWith(
                        "The run ended after step 50, 60.0 MiB below the host limit of 230 MiB, with a leak that would have filled the host near step 110.")
                .contains("The cause is unknown", "fix: close it")
                .doesNotContain("far from every limit");
    }

    @Test
    void memoryIsNotBlamedFarFromEveryLimit() throws IOException {
        records.addAll(List.of(Records.step(7, GIB), new Pulse(9000, Phase.BACKWARD, List.of(), Records.HOST)));

        assertThat(report()).contains("ended in the backward phase of step 8", "memory is unlikely to be the cause");
    }

    /** The run began at midnight, and its trace goes on for five seconds. */
    @ParameterizedTest
    @CsvSource({
        "2026-01-01T00:00:06Z, 4711, 05:45:06, true",
        "2026-03-01T00:00:00Z, 4711, 00:00:06, true",
        "2025-12-31T23:59:00Z, 4711, 00:00:06, false",
        "2026-01-01T00:00:06Z, 4711, 23:58:30, false",
        "2026-01-01T00:00:06Z, 4712, 00:00:06, false"
    })
    void aCrashLogCountsOnlyIfItIsOfThisRun(Instant modified, int pid, String clock, boolean counts)
            throws IOException {
        train(step -> 200, 0);
        Path log = Files.writeString(
                folder.resolve("hs_err_pid4711.log"),
                "#  SIGSEGV (0xb) at pc=0x7f, pid=%d, tid=2\nTime: Thu Jan  1 %s 2026 elapsed time: 7 seconds\n"
                        .formatted(pid, clock));
        Files.setLastModifiedTime(log, FileTime.from(modified));

        assertThat(report())
                .startsWith(counts ? "The run crashed with SIGSEGV after step 50." : "The run ended after step 50")
                .doesNotContain("needs more");
        assertThat(report().contains(log.toString())).isEqualTo(counts);
    }

    @Test
    void aTraceThatBreaksOffInsideALineIsIncomplete() throws IOException {
        train(step -> 200, 0);
        Path trace = Files.writeString(trace(), "{\"type\":\"st", StandardOpenOption.APPEND);

        assertThat(Commands.run("report", trace).out())
                .startsWith("The trace is incomplete")
                .contains("How the run ended is unknown")
                .doesNotContain("killed");
    }

    @ParameterizedTest
    @CsvSource({"0, false", "2, true"})
    void underAFlagTheHeapIsBlamedOnlyIfItWasFilling(long mebibytesPerStep, boolean blamed) throws IOException {
        records.set(
                0,
                new Run(
                        1,
                        4711,
                        "node",
                        "",
                        "",
                        false,
                        false,
                        128 * MIB,
                        0,
                        Map.of(),
                        Map.of("ExitOnOutOfMemoryError", "true"),
                        List.of()));
        for (long step = 1; step <= 50; step++) {
            long live = (100 - (50 - step) * mebibytesPerStep) * MIB;
            records.add(new Pulse(
                    step * SECOND / 10,
                    Phase.NONE,
                    List.of(),
                    new HostMemory(GIB, 4 * GIB, 0, 117 * MIB, 0, live, 0, 0, 0, 0, 0, 0, 0, 0)));
        }

        assertThat(report())
                .contains(blamed ? "the Java heap ran out" : "The cause is unknown")
                .doesNotContain("unlikely");
    }

    @Test
    void aFailureThatWasHandledIsNotBlamedForAnotherException() throws IOException {
        train(step -> 100, 0);
        records.addAll(List.of(
                new Failure(7, Phase.NONE, "", host(100, 0), List.of(), List.of(), List.of(), List.of(), List.of()),
                Records.warning(1, "out-of-memory", "cuda:0", 1),
                new Ending(9, Ending.How.EXCEPTION, 1, "java.io.FileNotFoundException", "main", true, 0, "", List.of()),
                Records.END));

        assertThat(report())
                .startsWith("The run died of an uncaught java.io.FileNotFoundException after step 50.")
                .contains("cuda:0 had refused an allocation; whether that mattered is unknown");
    }

    @Test
    void aRunWithNoStepPassesOnlyWhereNothingIsAskedOfIt() throws IOException {
        Path baseline =
                Records.write(folder.resolve("main.jsonl"), Records.RUN, Records.step(20_000, GIB), Records.END);
        records.addAll(List.of(
                new Step(Kind.TICK, 1, 1, "main", List.of(), Records.HOST, List.of(), 0, 0, List.of()), Records.END));

        assertThat(Commands.run("check", trace()).succeeded().out()).contains("note: the run took no training");
        for (Outcome check : List.of(
                Commands.run("check", trace(), "--baseline", baseline),
                Commands.run("check", trace(), "--max-peak", "1g"))) {
            assertThat(check.out()).startsWith("FAIL steps: nothing was measured");
            assertThat(check.status()).isOne();
        }
    }

    @Test
    void aWarningSaysMoreThanTheSignalThatStoppedAnotherRun() throws IOException {
        Records.write(
                folder.resolve("a.jsonl"),
                Records.RUN,
                Ending.ofExit(1, Ending.How.SIGNAL, 143, "SIGTERM", "", List.of()),
                Records.END);
        Records.write(folder.resolve("b.jsonl"), Records.RUN, Records.warning(1, "leak", "cpu", 1), Records.END);

        assertThat(Commands.run("report", folder).out()).startsWith("b.jsonl");
    }

    @Test
    void theRunThatDiedStandsOutAmongOthers() throws IOException {
        Records.write(folder.resolve("a.jsonl"), Records.RUN, Records.END);
        Records.write(
                folder.resolve("b.jsonl"),
                Records.RUN,
                Ending.ofExit(1, Ending.How.EXIT, 52, "", "main", List.of()),
                Records.END);

        assertThat(Commands.run("report", folder).out())
                .startsWith("b.jsonl (pid 4711 on node) stands out among 2 runs: it exited with status 52.");
    }
}
