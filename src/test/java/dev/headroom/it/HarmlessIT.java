package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.programs.BrokenLogger;
import dev.headroom.programs.GcBeforeBackward;
import dev.headroom.programs.InTurn;
import dev.headroom.programs.LongRun;
import dev.headroom.programs.ThrowingForward;
import dev.headroom.trace.Census;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.End;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.Thinned;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HarmlessIT {
    @TempDir
    Path folder;

    /** The checksums and the counts, without the timings. */
    private static List<String> outcome(Outcome run) {
        assertThat(run.succeeded().results()).isNotEmpty();
        return run.results().stream()
                .map(line ->
                        line.replaceAll(" (\\w+_(us|ms)|rss_\\w+|per_second|garbage_\\w+|collections|faults)=\\S+", ""))
                .toList();
    }

    @Test
    void resultsAreTheSameWithAndWithoutTheAgent() throws Exception {
        List<String> programs = List.of(
                "WithProfiler",
                "Bench tiny 400",
                "Bench resnet 5",
                "Bench transformer 10",
                "ManyThreads 200 200",
                "ThrowingForward 200",
                "HostHog 64m 4m 1");
        String inTurn = InTurn.class.getName() + " " + String.join(" + ", programs);

        assertThat(outcome(Jvm.in(folder).optimised().run(inTurn).clean()))
                .hasSameSizeAs(programs)
                .isEqualTo(outcome(Jvm.in(folder).withoutAgent().run(inTurn)));
    }

    @Test
    void keepsTheNumberOfAMultiplicationUntilItsBackwardAndSaysSoOnce() throws Exception {
        Outcome run = Jvm.in(folder).run(GcBeforeBackward.class).clean();

        assertThat(run.out()).contains("wrong_number_no_gc=0 wrong_array_gc=0 wrong_number_gc=0");
        assertThat(run.err()).containsOnlyOnce("prevented a wrong gradient");
    }

    @Test
    void exceptionsLeaveThePhasesRight() throws Exception {
        Outcome run = Jvm.in(folder).run(ThrowingForward.class, 100).clean();

        assertThat(run.out()).contains(" steps=85 ");
        assertThat(run.steps(Kind.TRAIN))
                .hasSize(85)
                .allSatisfy(step -> assertThat(step.phases())
                        .extracting(Step.Span::phase)
                        .endsWith(Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE));
        assertThat(run.steps(Kind.EVAL)).isEmpty();
        assertThat(run.all(Finding.class)).isEmpty();
    }

    @Test
    void exceptionsFromSaveAndBackwardPassUnchanged() throws Exception {
        Outcome run = Jvm.in(folder).run("Saves.failedSave").clean();

        assertThat(run.results())
                .hasSize(3)
                .isEqualTo(Jvm.in(folder).withoutAgent().run("Saves.failedSave").results());
        assertThat(run.last(CheckpointEnd.class).failed()).isTrue();
        assertThat(run.steps(Kind.TRAIN)).hasSize(3);
        assertThat(run.last(Step.class).phases()).hasSize(3);
    }

    @Test
    void arraysMayCloseOnOneThreadWhileAnotherIsMeasured() throws Exception {
        Outcome run = Jvm.in(folder)
                .env("MALLOC_PERTURB_", "165")
                .run("Steps.closedElsewhere")
                .clean();

        assertThat(run.all(Census.class)).hasSizeGreaterThan(10);
        assertThat(run.last(Step.class).arrays()).isLessThan(150 + 2100);
    }

    @Test
    void shortLivedThreadsLeaveNothing() throws Exception {
        Outcome run = Jvm.in(folder).run("Steps.shortLivedThreads").clean();

        assertThat(run.out()).contains("threads kept: 0");
        assertThat(run.steps(Kind.EVAL))
                .hasSize(600)
                .extracting(step -> List.of(
                        step.arrays(), step.managers(), step.devices().get(0).allocated()))
                .hasSameElementsAs(List.of(List.of(
                        run.last(Step.class).arrays(),
                        run.last(Step.class).managers(),
                        run.last(Step.class).devices().get(0).allocated())));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/dev/full", "/proc/headroom/trace.jsonl"})
    void aTraceThatCannotBeWrittenCostsOneLine(String path) throws Exception {
        Outcome run = Jvm.in(folder)
                .agentArgument("=trace=" + path)
                .run("Leaks.unclosedManagers")
                .succeeded();

        assertThat(run.agentLines())
                .filteredOn(line -> line.contains("cannot write the trace " + path))
                .hasSize(1);
        assertThat(run.err())
                .contains("WARN leak:", "summary of 40 train steps")
                .doesNotContain("review it with");
    }

    @Test
    @Tag("slow")
    void aDeletedFolderCostsOneLine() throws Exception {
        Path trace = folder.resolve("traces/run.jsonl");
        try (Child child = Jvm.in(folder).agentArgument("=trace=" + trace).start(LongRun.class)) {
            child.awaitOutput("step 20\n");
            Files.delete(trace);
            Files.delete(trace.getParent());
            child.awaitOutput("it was deleted").awaitOutput("step 300\n");

            assertThat(child.terminate().err()).containsOnlyOnce("cannot write the trace");
        }
    }

    @Test
    void aTraceThatBlocksHoldsUpNeitherTrainingNorTheExit() throws Exception {
        Child.run(folder, "mkfifo", "unread").succeeded();
        Outcome run = Jvm.in(folder)
                .agentArgument("=trace=unread")
                .run("Steps.manySteps")
                .succeeded();

        assertThat(run.err()).containsOnlyOnce("records are lost").contains("summary of 12000 train steps");
    }

    @Test
    @Tag("slow")
    void aLogThatBlocksHoldsUpNothingAndTheTraceStaysWithinItsLimit() throws Exception {
        Jvm jvm = Jvm.in(folder)
                .flags("-Dslf4j.provider=" + BrokenLogger.class.getName(), "-Dblock=true")
                .options("log-every=1,trace-limit=2m");
        Outcome run = jvm.run("Steps.manySteps").clean();

        assertThat(run.last(Step.class).step()).isEqualTo(12_000);
        assertThat(Files.size(jvm.trace())).isLessThanOrEqualTo(2 * MIB);
        assertThat(run.last(Thinned.class).steps()).isPositive();
    }

    @Test
    void aLoggerThatThrowsCostsOneLine() throws Exception {
        Outcome run = Jvm.in(folder)
                .flags("-Dslf4j.provider=" + BrokenLogger.class.getName())
                .run("Leaks.unclosedManagers")
                .clean();

        assertThat(run.err()).containsOnlyOnce("the appender is broken").contains("\n[headroom] WARN leak:");
    }

    @Test
    void trainingOutlivesAHeapThatRunsOut() throws Exception {
        Outcome run = Jvm.in(folder).flags("-Xmx48m").run("Hosts.exhaustedHeap").succeeded();

        assertThat(run.steps(Kind.TRAIN)).hasSize(40);
        assertThat(run.agentLines().stream()
                        .filter(line -> line.contains("the heap ran out"))
                        .count())
                .isEqualTo(Math.min(1, run.last(End.class).agentErrors()));
    }

    @Test
    void aLeakOfNativeTensorsNeitherFillsTheHeapNorMisleadsOtherRules() throws Exception {
        Outcome run = Jvm.in(folder)
                .flags("-Xmx40m")
                .run("Hosts.trainingAfterDroppedArrays")
                .clean();

        assertThat(run.err()).containsOnlyOnce("further ones are not followed");
        assertThat(run.warnings()).doesNotContain("train-mode-validation", "grad-in-validation");
    }

    @Test
    void anAgentThatCannotStartCostsOneLine() throws Exception {
        Path damaged = Files.copy(Jvm.JAR, folder.resolve("damaged.jar"));
        try (FileSystem jar = FileSystems.newFileSystem(damaged)) {
            Files.delete(jar.getPath("private/dev/headroom/instrument/Decorator.class"));
        }
        Outcome run = Jvm.in(folder)
                .withoutAgent()
                .flags("-javaagent:" + damaged)
                .run("Leaks.unclosedManagers")
                .succeeded();

        assertThat(run.agentLines()).singleElement().asString().contains("could not start", "Decorator");
    }

    @Test
    void twoJvmsNeverShareATrace() throws Exception {
        Path trace = Files.writeString(folder.resolve("run.jsonl"), "precious");
        try (Child first = Jvm.in(folder).agentArgument("=trace=" + trace).start("Steps.oddSizes");
                Child second = Jvm.in(folder).agentArgument("=trace=" + trace).start("Steps.oddSizes")) {
            assertThat(first.await().err() + second.await().err())
                    .contains("goes to " + folder.resolve("run-2.jsonl"), "goes to " + folder.resolve("run-3.jsonl"));
            assertThat(Stream.of(Outcome.of(folder.resolve("run-2.jsonl")), Outcome.of(folder.resolve("run-3.jsonl")))
                            .map(run -> run.clean().last(Run.class).pid()))
                    .containsExactlyInAnyOrder(first.pid(), second.pid());
        }
        assertThat(trace).hasContent("precious");
    }
}
