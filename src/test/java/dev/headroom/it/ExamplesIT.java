package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Shared;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExamplesIT {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "Healthy, ''",
        "Leak, leak",
        "GradInValidation, grad-in-validation",
        "TrainModeValidation, train-mode-validation",
        "HandleLeak, handle-leak",
        "DirectBufferGarbage, direct-buffer-garbage"
    })
    @Tag("slow")
    void onTheCpu(String example, String rules) throws Exception {
        assertThat(rulesOf(Jvm.in(folder).run(example).clean())).isEqualTo(rules);
    }

    @ParameterizedTest
    @CsvSource({
        "CheckpointSpike, checkpoint-spike",
        "Fragmentation, fragmentation out-of-memory",
        "OutOfMemory, low-headroom out-of-memory"
    })
    @Tag("slow")
    void onTheNullGpu(String example, String rules) throws Exception {
        assertThat(rulesOf(Shared.onNullGpu(2048, example).outcome())).isEqualTo(rules);
    }

    @Test
    void theDoomedRunFinishesOnlyWithTheCures() throws Exception {
        Outcome doomed = Jvm.in(folder).flags("-Xmx256m").run("Doomed");
        assertThat(doomed.err()).contains("the limit on direct buffers", "the run died of", "cure=leaks");
        assertThat(doomed.warning("leak").fullAtStep())
                .isCloseTo(doomed.steps(Kind.TRAIN).size(), within(10L));
        assertThat(doomed.err().substring(doomed.err().indexOf("summary of"))).doesNotContain("near step");
        assertThat(doomed.all(Finding.class))
                .noneMatch(finding -> finding.message().contains("the host will be full"));
        assertPrintsTheReadmesBlock(1, doomed);

        Outcome cured = Jvm.in(folder)
                .flags("-Xmx256m")
                .options("cure=all")
                .run("Doomed")
                .clean();
        assertThat(cured.out()).contains("Trained");
        assertPrintsTheReadmesBlock(2, cured);
    }

    @Test
    @Tag("slow")
    void theLargeStepFinishesOnlyWithTheCures() throws Exception {
        assertThat(Jvm.in(folder)
                        .onNullGpu(512)
                        .run("LargeStep")
                        .finding("out-of-memory")
                        .fix())
                .contains("cure=all");
        assertThat(Jvm.in(folder)
                        .onNullGpu(512)
                        .options("cure=all")
                        .run("LargeStep")
                        .clean()
                        .out())
                .contains("Trained");
    }

    private static void assertPrintsTheReadmesBlock(int number, Outcome run) throws IOException {
        String block = Files.readString(Jvm.ROOT.resolve("README.md")).split("```\n", -1)[2 * number - 1];
        assertThat(withoutAmounts(run.out() + run.err()))
                .containsSubsequence(withoutAmounts(block)
                        .lines()
                        .filter(line -> !line.equals("..."))
                        .toList());
    }

    /** These depend on when the heap is walked and collected. */
    private static String withoutAmounts(String text) {
        return text.replaceAll("[\\d.]+ MiB( in \\d+ arrays)?", "some");
    }

    /** Without notes that were withdrawn, as that on the scratch arrays of Fragmentation is. */
    private static String rulesOf(Outcome run) {
        List<Long> withdrawn = run.all(Cleared.class).stream().map(Cleared::id).toList();
        return run.all(Finding.class).stream()
                .filter(finding -> finding.isWarning() || !withdrawn.contains(finding.id()))
                .map(Finding::rule)
                .distinct()
                .collect(Collectors.joining(" "));
    }
}
