package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Shared;
import dev.headroom.plan.Peak;
import dev.headroom.plan.Profiles;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FitIT {
    private static final int CAPACITY = 4096;

    @TempDir
    Path folder;

    private Jvm at(long batch, int mebibytes) throws Exception {
        return Jvm.in(folder).onNullGpu(mebibytes).flags("-Dbatch=" + batch);
    }

    private static Shared atBatch32(String model) throws Exception {
        return Shared.onNullGpu(2048, "Batches." + model);
    }

    private int statusAt(long batch, String model) throws Exception {
        return at(batch, CAPACITY).withoutAgent().run("Batches." + model).status();
    }

    private static long field(String name, Outcome json) {
        return number("\"" + name + "\":(\\d+)", json.succeeded().out());
    }

    private static long number(String pattern, String text) {
        return Long.parseLong(Pattern.compile(pattern)
                .matcher(text)
                .results()
                .findFirst()
                .orElseThrow(() -> new AssertionError(text))
                .group(1));
    }

    @ParameterizedTest
    @ValueSource(strings = {"mlp", "transformer", "sentences"})
    void theLargestBatchRunsAndATwentiethMoreDoesNot(String model) throws Exception {
        Shared small = atBatch32(model);
        Outcome run = small.outcome().clean();
        Outcome fit = Commands.run("fit", small.trace(), "--capacity", "4GiB", "--batch", 32, "--json");

        assertThat(field("peak", fit)).isCloseTo(run.peak("cuda:0"), within(run.peak("cuda:0") / 50));
        assertThat(field("advised", fit)).isBetween(field("largest", fit) * 4 / 5, field("largest", fit));
        assertThat(statusAt(field("largest", fit), model)).isZero();
        assertThat(statusAt(field("largest", fit) * 21 / 20, model)).isOne();
    }

    @ParameterizedTest
    @ValueSource(strings = {"resNet", "server"})
    @Tag("slow")
    void soItIsWithLargerModels(String model) throws Exception {
        theLargestBatchRunsAndATwentiethMoreDoesNot(model);
    }

    @ParameterizedTest
    @CsvSource({"mlp, 60000", "transformer, 512"})
    @Tag("slow")
    void theFixOfARunThatDiedInItsFirstStepWorksToTheLetter(String model, int batch) throws Exception {
        Jvm dead = at(batch, CAPACITY);
        String fix = dead.run("Batches." + model).warning("out-of-memory").fix();
        long parts = number("run (\\d+) backwards", fix);
        long each = number("batches of (\\d+)", fix);

        assertThat(number("at most (\\d+)", fix))
                .isEqualTo(field("advised", Commands.run("fit", dead.trace(), "--json")))
                .isGreaterThanOrEqualTo(each);
        assertThat(parts * each).isEqualTo(batch);
        assertThat(at(each, CAPACITY)
                        .withoutAgent()
                        .flags("-Dparts=" + parts)
                        .run("Batches." + model)
                        .status())
                .isZero();
    }

    @Test
    @Tag("slow")
    void estimatesAGpuFromTheCpuAndSaysWhenNothingFits() throws Exception {
        Jvm cpu = Jvm.in(folder);
        cpu.run("Batches.mlp").clean();

        assertThat(Commands.run("fit", cpu.trace(), "--capacity", "4g").out())
                .startsWith("An estimate from a run on the CPU.")
                .contains("margin of 25%", "cuDNN", "CUDA context");
        assertThat(statusAt(field("advised", Commands.run("fit", cpu.trace(), "--capacity", "4g", "--json")), "mlp"))
                .isZero();
        assertThat(Commands.run("fit", cpu.trace(), "--capacity", "128m").out())
                .contains("No batch fits", "parameters, gradients and optimizer state alone take");
    }

    @Test
    void twoTracesPredictAThirdButForTheScratchThatNeitherCanShow() throws Exception {
        Shared first = atBatch32("mlp");
        Jvm second = at(48, 2048);
        assertThat(largestScratch(first.outcome().clean())).isZero();
        assertThat(largestScratch(second.run("Batches.mlp").clean())).isZero();
        Outcome third = at(4000, 2048).run("Batches.mlp").clean();
        long peak = third.peak("cuda:0");

        Outcome fit = Commands.run("fit", first.trace(), second.trace(), "--batch", 4000, "--json");

        assertThat(largestScratch(third))
                .as("1 MiB for each of the null GPU's multiprocessors")
                .isEqualTo(108 * MIB)
                .isLessThanOrEqualTo(field("scratch", fit));
        assertThat(peak).isBetween(field("peak", fit), field("peak", fit) + field("scratch", fit));
        assertThat(field("peak", fit)).isCloseTo(peakWithoutScratch(third), within(peak / 100));
        assertThat(fit.out()).contains("may add up to 126 MiB of scratch memory", "sums the gradient of a bias");
    }

    /** What a backward allocates that has the size of no array. */
    private static List<Profile.Piece> scratch(Profile profile) {
        List<Long> sizes = profile.pieces().stream()
                .filter(piece -> !piece.shape().isEmpty())
                .map(Profile.Piece::bytes)
                .toList();
        return profile.pieces().stream()
                .filter(piece -> profile.placeOf(piece).phase() == Phase.BACKWARD && piece.to() > 0)
                .filter(piece -> piece.bytes() > MIB && !sizes.contains(piece.bytes()))
                .toList();
    }

    private static long largestScratch(Outcome run) {
        return scratch(run.last(Profile.class)).stream()
                .mapToLong(Profile.Piece::bytes)
                .max()
                .orElse(0);
    }

    private static long peakWithoutScratch(Outcome run) {
        Profile profile = run.last(Profile.class);
        List<Profile.Piece> rest = new ArrayList<>(profile.pieces());
        rest.removeAll(scratch(profile));
        return rest.stream()
                .mapToLong(made -> rest.stream()
                        .filter(piece -> piece.isAliveAt(made.from()))
                        .mapToLong(Profile.Piece::total)
                        .sum())
                .max()
                .orElseThrow();
    }

    @Test
    void theAdvisedBatchRunsWhereThatScratchIsMoreThanATenth() throws Exception {
        long advised = field("advised", Commands.run("fit", atBatch32("mlp").trace(), "--capacity", "800m", "--json"));

        at(advised, 800).withoutAgent().run("Batches.mlp").succeeded();
        assertThat(at(advised * 5 / 4, 800).withoutAgent().run("Batches.mlp").err())
                .contains("CUDA out of memory");
    }

    @Test
    void thePartsOfThePeakAddUpAndAreOfThePeaksBatch() throws Exception {
        Shared small = atBatch32("sentences");
        Outcome run = small.outcome().clean();
        Profiles profiles = new Profiles();
        run.records().forEach(profiles);
        Peak peak = Peak.of(profiles.highest("cuda:0").orElseThrow());
        Map<String, Long> parts = Peak.totals(peak.shares(), Peak.Share::part);

        assertThat(peak.bytes())
                .isEqualTo(run.peak("cuda:0"))
                .isEqualTo(parts.values().stream().mapToLong(Long::longValue).sum());
        assertThat(parts.get("the batch")).isEqualTo(4L * 32 * 256 * 256);
        assertThat(parts.get("optimizer state")).isEqualTo(2 * parts.get("gradients"));
        assertThat(peak.spare()).isBetween(parts.get("activations") / 10, parts.get("activations"));
        assertThat(Commands.run("report", small.trace()).succeeded().out())
                .contains(
                        "The peak of cuda:0",
                        "in the backward of step 3, with an input of (32, 256, 256)",
                        "PyTorch would have freed");
    }

    @Test
    @Tag("slow")
    void twoTracesOfDifferentLengthsGiveOneAnswerInEitherOrder() throws Exception {
        Path shorter = atBatch32("transformer").trace();
        Path longer = atBatch32("sentences").trace();

        for (String vary : List.of("batch", "length")) {
            assertThat(Commands.run("fit", shorter, longer, "--vary", vary)
                            .succeeded()
                            .out())
                    .isEqualTo(
                            Commands.run("fit", longer, shorter, "--vary", vary).out());
        }
    }

    @Test
    @Tag("slow")
    void theLargestLengthRuns() throws Exception {
        long length =
                field("largest", Commands.run("fit", atBatch32("transformer").trace(), "--vary", "length", "--json"));

        at(32, 2048)
                .withoutAgent()
                .flags("-Dlength=" + length)
                .run("Batches.transformer")
                .succeeded();
        assertThat(at(32, 2048)
                        .withoutAgent()
                        .flags("-Dlength=" + length * 11 / 10)
                        .run("Batches.transformer")
                        .status())
                .isOne();
    }

    @ParameterizedTest
    @CsvSource({
        "length, is known to be a length",
        "requests, not for a Predictor's requests",
        "depth, 'is not batch, length'"
    })
    void whatCannotBeVariedGetsOneLine(String vary, String why) throws Exception {
        Outcome fit = Commands.run("fit", atBatch32("mlp").trace(), "--vary", vary);

        assertThat(fit.status()).isEqualTo(2);
        assertThat(fit.err()).hasLineCount(1).contains(why);
    }

    @Test
    void aReleasedTraceGetsOneLineOnHowToGetAnAnswer() {
        Outcome fit = Commands.run("fit", Jvm.ROOT.resolve("src/test/resources/format-1.jsonl"));

        assertThat(fit.status()).isEqualTo(2);
        assertThat(fit.err()).hasLineCount(1).contains("run the program with this version of the agent");
    }
}
