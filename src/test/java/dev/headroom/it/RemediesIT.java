package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.cli.Commands;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Remedy;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A job dies on the null GPU, and each remedy is applied as it was printed. */
class RemediesIT {
    private static final int CAPACITY = 2048;

    @TempDir
    Path folder;

    private Path lastDeath;

    private Finding death(String scenario, String... flags) throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(CAPACITY).flags(flags);
        Outcome run = jvm.run("Crowds." + scenario);
        lastDeath = jvm.trace();
        Failure failure = run.all(Failure.class).get(0);
        Finding finding = run.finding("out-of-memory");

        assertThat(run.status()).isOne();
        assertThat(failure.heldOn("cuda:0").orElseThrow().total())
                .isEqualTo(failure.devices().get(1).allocated());
        for (String text : List.of(
                jvm.report(), Commands.run("fit", jvm.trace()).succeeded().out())) {
            assertThat(text)
                    .contains(finding.remedies().stream().map(Remedy::text).toList());
        }
        return finding;
    }

    private long peakWithRoom(String scenario, String... flags) throws Exception {
        return Jvm.in(folder)
                .onNullGpu(2 * CAPACITY)
                .flags(flags)
                .run("Crowds." + scenario)
                .clean()
                .peak("cuda:0");
    }

    private static Remedy remedy(Finding death, String name) {
        return death.remedies().stream()
                .filter(remedy -> remedy.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new AssertionError(death));
    }

    private static String number(String before, Remedy remedy) {
        return remedy.text().replaceFirst(".*?" + before + "(\\d+).*", "$1");
    }

    private void assertWorks(Remedy remedy, long peakBefore, String scenario, String... flags) throws Exception {
        Outcome mended = Jvm.in(folder)
                .onNullGpu(CAPACITY)
                .flags(flags)
                .run("Crowds." + scenario)
                .clean();

        assertThat(remedy.fits()).as(remedy.text()).isTrue();
        assertThat(remedy.saves())
                .as(remedy.text())
                .isCloseTo(peakBefore - mended.peak("cuda:0"), withinPercentage(10));
    }

    @Test
    void aBertThatDiesInItsFirstStepHasFourWaysOut() throws Exception {
        Finding death = death("fineTuning", "-Dbatch=6");
        long peak = peakWithRoom("fineTuning", "-Dbatch=6");
        Remedy batch = remedy(death, "batch");
        Remedy length = remedy(death, "length");
        Remedy freeze = remedy(death, "freeze");

        assertThat(death.cause()).isEqualTo("working-set");
        assertThat(death.needs()).isBetween(peak, peak + peak / 8);
        assertThat(death.remedies().get(0)).isEqualTo(batch);
        assertThat(remedy(death, "cure=leaks").fits())
                .isEqualTo(Jvm.in(folder)
                                .onNullGpu(CAPACITY)
                                .options("cure=leaks")
                                .flags("-Dbatch=6")
                                .run("Crowds.fineTuning")
                                .status()
                        == 0);
        assertWorks(batch, peak, "fineTuning", "-Dbatch=" + number("at most ", batch));
        assertWorks(length, peak, "fineTuning", "-Dbatch=6", "-Dlength=" + number("input to ", length));
        assertWorks(freeze, peak, "fineTuning", "-Dbatch=6", "-Dfreeze=" + number("subList.0, ", freeze));
        assertWorks(remedy(death, "optimizer"), peak, "fineTuning", "-Dbatch=6", "-Dremedy=optimizer");
    }

    @Test
    @Tag("slow")
    void aRushIsToldHowManyRequestsFit() throws Exception {
        Finding death = death("rush");
        Remedy fewer = remedy(death, "requests");
        String inFlight = death.message().replaceFirst(".* (\\d+) requests were in flight.*", "$1");

        assertThat(death.cause()).isEqualTo("concurrency");
        assertThat(Commands.run("fit", lastDeath, "--vary", "requests")
                        .succeeded()
                        .out())
                .startsWith("The advised number of requests at once is " + number("at most ", fewer));
        assertWorks(
                fewer,
                peakWithRoom("rush", "-Drequests=" + inFlight),
                "rush",
                "-Drequests=" + number("at most ", fewer));
    }

    @Test
    @Tag("slow")
    void eachThingBesideTheStepIsNamed() throws Exception {
        Finding death = death("notebook");
        long peak = peakWithRoom("notebook");

        assertThat(death.cause()).isEqualTo("garbage");
        assertThat(death.sites()).first().isIn(Jvm.culprits("sample"));
        assertThat(remedy(death, "models").text()).contains("\"old\"");
        assertThat(remedy(death, "kept").text())
                .contains("Crowds.EMBEDDINGS", Jvm.culprits("index").get(0));
        for (String name : List.of("garbage", "models", "kept")) {
            assertWorks(remedy(death, name), peak, "notebook", "-Dremedy=" + name);
        }
        assertThat(remedy(death, "cure=leaks").fits()).isTrue();
        Jvm.in(folder)
                .onNullGpu(CAPACITY)
                .options("cure=leaks")
                .run("Crowds.notebook")
                .clean();
    }

    @Test
    void theCureSavesARequestAndFreesAtLeastItsPrice() throws Exception {
        Remedy cure = remedy(longRequest().run("Crowds.rush").finding("out-of-memory"), "cure=leaks");
        Outcome cured = longRequest().options("cure=leaks").run("Crowds.rush").clean();

        assertThat(cure.fits()).isTrue();
        assertThat(cured.tally().cured().stream().mapToLong(Cured::bytes).sum())
                .as("it sweeps again at each refusal")
                .isGreaterThanOrEqualTo(cure.saves());
    }

    /** With no garbage from before, so that the cure has nothing to do until the request fails. */
    private Jvm longRequest() throws Exception {
        return Jvm.in(folder).onNullGpu(600).flags("-Drequests=0");
    }

    @Test
    @Tag("slow")
    void theCopyThatClippingMakesIsNoMatterOfTheBatch() throws Exception {
        Finding death = death("clipping");

        assertThat(death.sites()).first().isIn(Jvm.culprits("clipping"));
        assertThat(death.fix()).doesNotContain("batch");
        assertWorks(remedy(death, "temporaries"), peakWithRoom("clipping"), "clipping", "-Dremedy=temporaries");
    }

    @Test
    @Tag("slow")
    void aTeacherIsInUseAndItsBatchLeavesRoomForTheStudent() throws Exception {
        Finding death = death("distillation", "-Dbatch=1500");
        Remedy batch = remedy(death, "batch");

        assertThat(death.remedies()).extracting(Remedy::name).doesNotContain("models");
        assertWorks(
                batch,
                peakWithRoom("distillation", "-Dbatch=1500"),
                "distillation",
                "-Dbatch=" + number("at most ", batch));
    }

    @Test
    @Tag("slow")
    void theGraphOfAKeptScoreHasItsPrice() throws Exception {
        assertWorks(remedy(death("keptScore"), "graphs"), peakWithRoom("keptScore"), "keptScore", "-Dremedy=graphs");
    }

    @Test
    void aServiceThatTakesOneQueryIsToldALength() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(CAPACITY);
        jvm.run("Crowds.oneQuery").clean();

        String answer = Commands.run("fit", jvm.trace()).succeeded().out();
        long largest = Long.parseLong(answer.replaceFirst("(?s).*should fit is (\\d+).*", "$1"));

        assertThat(answer).startsWith("The advised length is").doesNotContain("use a batch");
        for (long length : List.of(largest, largest * 11 / 10)) {
            assertThat(Jvm.in(folder)
                            .onNullGpu(CAPACITY)
                            .withoutAgent()
                            .flags("-Dlength=" + length)
                            .run("Crowds.oneQuery")
                            .status())
                    .isEqualTo(length == largest ? 0 : 1);
        }
    }
}
