package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Step;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The cures activations and offload. A host limit of 1 MiB makes the CPU move all that it can. */
class LargeStepsIT {
    private static final String FORCED = "cure=all,host-limit=1m";

    @TempDir
    Path folder;

    private Jvm onGpu(int mebibytes, String model, long batch) throws Exception {
        return Jvm.in(folder).onNullGpu(mebibytes).flags("-Dmodel=" + model, "-Dbatch=" + batch);
    }

    private static Cured saved(Outcome run, String cure) {
        return run.tally().cured().stream()
                .filter(each -> each.cure().equals(cure))
                .findFirst()
                .orElseThrow(() -> new AssertionError(run.err()));
    }

    private static long number(String before, String text) {
        return Long.parseLong(text.replaceFirst("(?s).*?" + before + "(\\d+).*", "$1"));
    }

    private void assertSameBits(String scenarios, String seeds) throws Exception {
        Outcome cured = Jvm.in(folder)
                .options(FORCED)
                .flags("-Dseeds=" + seeds, "-Xverify:all")
                .run(scenarios)
                .clean();

        assertThat(cured.results())
                .isEqualTo(Jvm.in(folder)
                        .withoutAgent()
                        .flags("-Dseeds=" + seeds)
                        .run(scenarios)
                        .succeeded()
                        .results());
        assertThat(cured.out()).doesNotContain("passed");
        assertThat(saved(cured, "activations").bytes()).isGreaterThan(16 * MIB);
        assertThat(saved(cured, "offload").bytes()).isGreaterThan(16 * MIB);
    }

    @Test
    void randomNetworksGiveTheBareRunsBitsAndChangesInPlaceAreStillRefused() throws Exception {
        assertSameBits("RandomNetworks.run+LargeSteps.changedInPlace", "0,12");
    }

    @Test
    @Tag("slow")
    void soDoManyMore() throws Exception {
        assertSameBits("RandomNetworks.run", "12,120");
    }

    @Test
    @Tag("slow")
    void aTransformerThatDiesIsOfferedTheCureAndFinishesWithIt() throws Exception {
        Finding death = onGpu(512, "transformer", 30).run("LargeSteps.train").finding("out-of-memory");
        Jvm jvm = onGpu(512, "transformer", 30).options("cure=all");
        Outcome cured = jvm.run("LargeSteps.train").clean();
        List<Step> steps = cured.steps(Kind.TRAIN);

        assertThat(death.fix()).contains("cure=all, whose cure offload would move about");
        assertThat(death.remedies()).anyMatch(remedy -> remedy.name().equals("cure=activations") && !remedy.fits());
        assertThat(cured.warnings()).isEmpty();
        assertThat(Outcome.device(steps.get(2), "cuda:0").failures())
                .isEqualTo(Outcome.device(steps.get(0), "cuda:0").failures());
        assertThat(cured.agentLines())
                .filteredOn(line -> line.contains("[headroom] cure=offload moves"))
                .hasSize(1);
        assertThat(jvm.report().lines().findFirst().orElseThrow())
                .contains("Without cure=activations+offload it would have run out of memory");

        long needless = number("a batch of ", saved(cured, "offload").message());
        assertThat(onGpu(512, "transformer", needless)
                        .options("cure=all")
                        .run("LargeSteps.train")
                        .clean()
                        .tally()
                        .cured())
                .noneMatch(each -> each.cure().equals("offload"));
    }

    @ParameterizedTest
    @Tag("slow")
    @CsvSource({
        "resnet, 16, train",
        "transformer, 4, train",
        "mlp, 1024, train",
        "resnet, 16, predict",
        "transformer, 4, predict"
    })
    void theBatchesThatFitGivesForTheCuresRun(String model, int batch, String work) throws Exception {
        Jvm plain = onGpu(1024, model, batch);
        plain.run("LargeSteps." + work).clean();
        String fit = Commands.run("fit", plain.trace(), "--json").succeeded().out();

        for (String cure : work.equals("train") ? List.of("Activations", "Offload") : List.of("Activations")) {
            long allowed = number("\"with" + cure + "\"\\W+", fit);
            assertThat(allowed).isGreaterThan(number("\"advised\"\\W+", fit));
            onGpu(1024, model, allowed)
                    .options(cure.equals("Offload") ? "cure=all" : "cure=activations")
                    .run("LargeSteps." + work)
                    .clean();
        }
    }

    @ParameterizedTest
    @CsvSource({"script, 15000", "own, 10000"})
    void itWorksInsideTorchScriptAndTheApplicationsOwnBlocks(String model, int batch) throws Exception {
        Outcome cured = onGpu(256, model, batch)
                .options("cure=all")
                .run("LargeSteps.train")
                .clean();

        assertThat(saved(cured, "offload").rescued()).isTrue();
        assertThat(cured.warnings()).isEmpty();
    }

    @Test
    void theOptimizersStateComesBackByteForByte() throws Exception {
        Outcome cured = onGpu(128, "deep", 72)
                .options("cure=all")
                .run("LargeSteps.stateOfKnownBytes")
                .clean();

        assertThat(cured.results()).contains("RESULT 128 equal, 0 different");
        assertThat(saved(cured, "offload").message()).contains("the optimizer's state");
    }

    @Test
    void whenTheHostIsFullTooTheOriginalErrorComesWithAFindingThatSaysSo() throws Exception {
        Outcome run = onGpu(512, "transformer", 40)
                .options("cure=all,host-limit=600m")
                .run("LargeSteps.train");

        assertThat(run.err()).contains("EngineException: CUDA out of memory");
        assertThat(run.finding("out-of-memory").message())
                .contains("cure=offload had moved", "the host reached its limit of 600 MiB");
        assertThat(run.tally().rssPeak()).isLessThan(600 * MIB);
    }

    @Test
    @Tag("slow")
    void aFolderInMemoryIsRefusedWithOneLine() throws Exception {
        Outcome run = Jvm.in(folder)
                .withTmpfs("none " + Files.createDirectory(folder.resolve("in-memory")))
                .options(FORCED + ",tmpdir=in-memory")
                .flags("-Dseeds=0,2")
                .run("RandomNetworks.run")
                .succeeded();

        assertThat(run.all(Notice.class))
                .filteredOn(notice -> notice.message().contains("is itself in memory"))
                .hasSize(1);
    }
}
