package dev.headroom.cli;

import static dev.headroom.cli.Commands.assertRefused;
import static dev.headroom.cli.Commands.run;
import static dev.headroom.harness.Records.END;
import static dev.headroom.harness.Records.RUN;
import static dev.headroom.harness.Records.step;
import static dev.headroom.harness.Records.warning;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Census;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReviewTest {
    @TempDir
    Path folder;

    private Path trace(String name, TraceRecord... records) throws IOException {
        return Records.write(folder.resolve(name + ".jsonl"), records);
    }

    private static Census census(long optimizer) {
        return new Census(
                Census.Moment.PEAK,
                1,
                1,
                false,
                List.of(new Census.Split("cuda:0", GIB + optimizer, GIB, 0, optimizer, 0, 0, 0, 0)),
                new Census.HostSplit(GIB, 0, 0, 0, 0, GIB),
                List.of(),
                List.of(),
                List.of(),
                List.of());
    }

    private static Blocks blocks(long attention) {
        return new Blocks(
                Kind.TRAIN,
                1,
                1,
                List.of(
                        new Blocks.Block("Net", attention + MIB),
                        new Blocks.Block("Net/attention", attention),
                        new Blocks.Block("Net/head", MIB)));
    }

    @Test
    void reportsTheVerdictThenFindingsByCostThenPeaksThenOwners() throws IOException {
        Path trace = trace(
                "run",
                RUN,
                step(1, 2 * GIB),
                census(GIB),
                warning(1, "fragmentation", "cuda:0", MIB),
                warning(2, "leak", "cuda:0", GIB),
                warning(3, "low-headroom", "host", 1),
                new Cleared(3, 1, 1, ""),
                END);

        assertThat(run("report", trace).succeeded().out())
                .startsWith("The run fitted, with 2 warnings.")
                .containsSubsequence(
                        "WARN leak",
                        "WARN fragmentation",
                        "cuda:0 allocated 2.00 GiB",
                        "Who held cuda:0",
                        "1.00 GiB  optimizer state")
                .doesNotContain("low-headroom");
    }

    @Test
    void readsRecordsThatHaveOnlyTheFixedFields() throws IOException {
        Path trace = Files.writeString(folder.resolve("least.jsonl"), """
                {"type":"run","format":1,"pid":4711}
                {"type":"step","kind":"train","step":12,"devices":{"cuda:0":{"allocated":1,"reserved":2,"peak":2,"retained":1}},"host":{"rss":3}}
                {"type":"finding","id":1,"rule":"leak","level":"warn","step":12,"device":"cuda:0","bytes":1,"fullAtStep":240,"sites":["T.java:41"],"message":"m","fix":"f"}
                {"type":"end","agentErrors":0}
                """);

        assertThat(run("report", trace, "--html", folder.resolve("page.html"))
                        .succeeded()
                        .out())
                .startsWith("A longer run will not fit: cuda:0 will be full near step 240.");
    }

    @Test
    void groupsTheFindingsOfAFolderAndNamesTheOddRun() throws IOException {
        Finding shared = warning(1, "fragmentation", "cuda:0", MIB);
        trace("a", RUN, step(1, GIB), shared, END);
        trace("b", RUN, step(1, 3 * GIB), shared, END);
        trace("c", RUN, step(1, GIB), shared, END);
        trace("empty");

        Outcome report = run("report", folder).succeeded();
        assertThat(report.out())
                .startsWith("b.jsonl (pid 4711 on node) stands out among 3 runs: its peak is 3.00 GiB")
                .containsOnlyOnce("WARN fragmentation")
                .contains("in 3 of 3 runs");
        assertThat(report.err()).contains("empty.jsonl: the file is empty");
    }

    @Test
    void namesTheRunWhoseLeakIsOnlyANote() throws IOException {
        Finding note = new Finding(
                1,
                "leak",
                Finding.Level.NOTE,
                1,
                1,
                "cpu",
                MIB,
                0,
                "",
                List.of(),
                "it grows",
                "",
                "",
                false,
                0,
                List.of(),
                List.of(),
                "");
        trace("a", RUN, step(1, GIB), END);
        trace("b", RUN, step(1, GIB), note, END);

        assertThat(run("report", folder).out())
                .startsWith("b.jsonl (pid 4711 on node) stands out among 2 runs: it alone has the leak note");
    }

    @Test
    void namesAKilledRunAmongRunsThatShareAWarning() throws IOException {
        Finding shared = warning(1, "fragmentation", "cuda:0", MIB);
        trace("a", RUN, step(1, GIB), shared, END);
        trace("b", RUN, step(1, GIB), shared);
        trace("c", RUN, step(1, GIB), shared, END);

        assertThat(run("report", folder).out())
                .startsWith("b.jsonl (pid 4711 on node) stands out among 3 runs: its trace has no end");
    }

    @Test
    void checkFailsOnAWarningAMissingEndTheBudgetOrTheBaseline() throws IOException {
        Path base = trace("base", RUN, step(1, 1000 * MIB), END);
        Path grown = trace(
                "grown", RUN, step(1, 1050 * MIB), warning(1, "leak", "cuda:0", 1), new Cleared(1, 1, 1, ""), END);

        assertThat(run("check", grown, "--max-peak", "1050m", "--baseline", base)
                        .succeeded()
                        .out())
                .startsWith("PASS");
        assertFails("FAIL max-peak: cuda:0 peaked at 1.03 GiB", grown, "--max-peak", "1GiB");
        assertFails(
                "FAIL baseline: cuda:0 peaked at 1.03 GiB, 5.0% over",
                grown, "--baseline", base, "--tolerance", "4.9%");
        assertFails("FAIL end:", trace("killed", RUN, step(1, MIB)));
        assertFails(
                "{\"passed\":false,\"failures\":[{\"check\":\"warning\"",
                trace("warned", RUN, warning(1, "leak", "cpu", 1), END),
                "--json");
    }

    private static void assertFails(String start, Object... arguments) {
        Outcome outcome =
                run(Stream.concat(Stream.of("check"), Stream.of(arguments)).toArray());
        assertThat(outcome.out()).startsWith(start);
        assertThat(outcome.status()).isOne();
    }

    @Test
    void diffSaysWhichOwnerAndWhichBlockGrew() throws IOException {
        Path before = trace("before", RUN, step(1, GIB), census(0), blocks(MIB), END);
        Path after = trace(
                "after", RUN, step(1, 3 * GIB), census(2 * GIB), blocks(9 * MIB), warning(1, "leak", "cuda:0", 1), END);

        assertThat(run("diff", before, after).succeeded().out())
                .containsSubsequence(
                        "new:  leak at Train.java:41",
                        "+2.00 GiB  cuda:0, from",
                        "+2.00 GiB  cuda:0 optimizer state",
                        "+8.0 MiB  Net/attention")
                .doesNotContain("parameters", "Net/head");
        assertThat(run("diff", before, after, "--json").out())
                .contains(
                        "\"blocks\":[{\"name\":\"Net/attention\",\"before\":1048576,\"after\":9437184,\"change\":8388608}]");
    }

    @Test
    void thePageOfALongRunKeepsItsPeak() throws IOException {
        Path trace = trace(
                "long",
                Stream.<TraceRecord>concat(
                                Stream.of(RUN),
                                LongStream.rangeClosed(1, 30_000)
                                        .mapToObj(i -> step(i, i == 12_345 ? 7_777_777_777L : GIB)))
                        .toArray(TraceRecord[]::new));
        Path page = folder.resolve("page.html");

        run("report", trace, "--html", page).succeeded();
        assertThat(Files.readString(page))
                .containsPattern("\"peak\":\\[[\\d,]*,7777777777,")
                .hasSizeLessThan(500_000);
    }

    @Test
    void noOutputOverwritesAnInputAndNoFailureLeavesOne() throws IOException {
        Path trace = trace("run", RUN, step(1, GIB), END);
        Path link = Files.createSymbolicLink(folder.resolve("link.csv"), trace);
        Path other = Files.writeString(folder.resolve("other.csv"), "mine");

        assertRefused("it is also an input", "export", trace, "--format", "csv", "-o", link, "--force");
        assertRefused("it is also an input", "report", folder, "--html", trace, "--force");
        assertRefused("add --force", "export", trace, "--format", "csv", "-o", other);
        assertRefused("allocations=", "export", trace, "--format", "memory-viz", "-o", other, "--force");
        assertThat(other).hasContent("mine");
        assertThat(Outcome.read(trace)).hasSize(3);
        assertThat(folder.toFile().list()).hasSize(3);
    }

    @Test
    void aWrongCallGetsOneLine() throws IOException {
        Path trace = trace("run", RUN, END);

        assertRefused("no such file", "report", folder.resolve("absent.jsonl"));
        assertRefused("it is a folder", "diff", folder, trace);
        assertRefused(
                "the formats are perfetto, memory-viz and csv",
                "export",
                trace,
                "--format",
                "xml",
                "-o",
                folder.resolve("out"));
        assertRefused("'big' is not a size", "check", trace, "--max-peak", "big");
        assertRefused("--tolerance needs a --baseline", "check", trace, "--tolerance", "1");
        assertRefused("Missing required parameter", "diff", trace);
        assertRefused("'frobnicate'", "frobnicate");
    }

    @ParameterizedTest
    @ValueSource(strings = {"report", "export", "check", "diff", "explain", "attach", "detach"})
    void helpHasAnExample(String command) {
        assertThat(run(command, "--help").succeeded().out())
                .containsSubsequence("Examples:", "java -jar headroom.jar " + command);
    }
}
