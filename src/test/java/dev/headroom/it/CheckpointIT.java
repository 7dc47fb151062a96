package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CheckpointIT {
    private static final String RULE = "checkpoint-spike";

    @TempDir
    Path folder;

    @Test
    void warnsBeforeASaveThatTheProcessDoesNotSurvive() throws Exception {
        Jvm small = Jvm.in(folder).flags("-Xmx160m", "-XX:-CreateCoredumpOnCrash");
        Outcome died = small.run("Saves.largeTensor");

        Finding finding = died.finding(RULE);
        assertThat(died.status()).isNotZero();
        assertThat(died.err()).contains("WARN checkpoint-spike: Model.save is about to need 192 MiB of heap");
        assertThat(finding.sites()).isEqualTo(Jvm.culprits("largeTensor"));
        assertThat(small.report()).contains("heap").containsSubsequence(Finding.fixLines(finding.fix()));

        assertThat(Jvm.in(folder)
                        .flags(flagIn(finding))
                        .run("Saves.largeTensor")
                        .clean()
                        .warnings())
                .isEmpty();
        assertThat(Jvm.in(folder)
                        .flags("-Xmx160m")
                        .run("Saves.largeTensor fixed")
                        .clean()
                        .warnings())
                .as("split")
                .isEmpty();
    }

    @Test
    void seesTheSpikeThatComesAndGoesInsideASave() throws Exception {
        Outcome run = Jvm.in(folder)
                .options("host-limit=512m")
                .run("Saves.largeTensor")
                .clean();

        CheckpointEnd end = run.last(CheckpointEnd.class);
        long predicted = run.last(Checkpoint.class).need().host();
        assertThat(end.rssRise()).isBetween(predicted / 2, 2 * predicted).isGreaterThan(192 * MIB);
        assertThat(run.tally().rssPeak()).isGreaterThanOrEqualTo(end.rssPeak());
        assertThat(run.finding(RULE).message()).contains("of host memory");
        assertThat(run.err()).containsSubsequence("WARN checkpoint-spike", "Model.save took");

        String enough = run.finding(RULE).fix().replaceFirst(".* at least ", "");
        assertThat(Jvm.in(folder)
                        .options("host-limit=" + enough)
                        .run("Saves.largeTensor")
                        .clean()
                        .warnings())
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void warnsBeforeALoadThatExceedsTheDirectLimit() throws Exception {
        Jvm.in(folder).withoutAgent().run("Saves.largeTensor").succeeded();
        Outcome died = Jvm.in(folder).flags("-XX:MaxDirectMemorySize=64m").run("Saves.load");

        assertThat(died.warnings()).containsExactly(RULE, "out-of-memory");
        assertThat(died.finding(RULE).sites()).isEqualTo(Jvm.culprits("load"));
        assertThat(Jvm.in(folder)
                        .flags(flagIn(died.finding(RULE)))
                        .run("Saves.load")
                        .clean()
                        .warnings())
                .isEmpty();
    }

    private static String flagIn(Finding finding) {
        return finding.fix().replaceFirst(".*(-X[^ ,.]+).*", "$1");
    }

    @Test
    void reportsTheHostCopiesOfAGpuModelAndAScopeFreesThem() throws Exception {
        Outcome faulty = Jvm.in(folder).onNullGpu(1024).run("Saves.hostCopies").clean();
        Outcome fixed =
                Jvm.in(folder).onNullGpu(1024).run("Saves.hostCopies fixed").clean();

        long model = 10 * 4 * (1024 * 1024 + 1024);
        assertThat(faulty.warnings()).containsExactly(RULE);
        assertThat(faulty.finding(RULE).sites()).isEqualTo(Jvm.culprits("hostCopies"));
        assertThat(faulty.all(CheckpointEnd.class))
                .extracting(CheckpointEnd::copies)
                .containsExactly(model, model, model, model);
        assertThat(faulty.last(Finding.class).bytes()).isEqualTo(4 * model);
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(Outcome.device(fixed.last(Step.class), "cpu").allocated()).isLessThan(MIB);
    }

    @Test
    void namesTheOutermostCallOfEachSaveAndLoadAndOfALargeList() throws Exception {
        Outcome run = Jvm.in(folder).run("Saves.eachWay+Saves.list").clean();
        Checkpoint list = run.last(Checkpoint.class);

        assertThat(run.all(Checkpoint.class))
                .extracting(checkpoint -> checkpoint.phase() + " " + checkpoint.call())
                .containsExactly(
                        "save Model.save",
                        "load Model.load",
                        "save Block.saveParameters",
                        "load Block.loadParameters",
                        "save NDList.encode");
        assertThat(List.of(list.bytes(), list.need().heap())).containsExactly(48 * MIB, 40 * MIB);
    }

    @Test
    @Tag("slow")
    void namesTheListenerThatSavesForTheApplication() throws Exception {
        assertThat(Jvm.in(folder)
                        .onNullGpu(1024)
                        .run("Saves.listener")
                        .clean()
                        .finding(RULE)
                        .fix())
                .startsWith("use a subclass of the listener SaveModelTrainingListener");
        assertThat(Jvm.in(folder)
                        .onNullGpu(1024)
                        .run("Saves.listener fixed")
                        .clean()
                        .warnings())
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void warnsThatSafetensorsAreReadIntoOneArray() throws Exception {
        Finding spike = Jvm.in(folder).flags("-Xmx96m").run("Saves.decode").finding(RULE);

        assertThat(spike.message()).contains("NDList.decode is about to need 96.0 MiB of heap");
        assertThat(spike.sites()).isEqualTo(Jvm.culprits("decode"));
        assertThat(Jvm.in(folder)
                        .flags(flagIn(spike))
                        .run("Saves.decode")
                        .clean()
                        .warnings())
                .isEmpty();
        assertThat(Jvm.in(folder)
                        .flags("-Xmx96m")
                        .run("Saves.decode fixed")
                        .clean()
                        .warnings())
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void predictsTheDirectBufferOfAListThatGoesToAChannel() throws Exception {
        Outcome died = Jvm.in(folder).flags("-XX:MaxDirectMemorySize=32m").run("Saves.listToChannel");

        assertThat(died.warnings()).containsExactly(RULE, "out-of-memory");
        assertThat(Jvm.in(folder)
                        .flags(flagIn(died.finding(RULE)))
                        .run("Saves.listToChannel")
                        .clean()
                        .warnings())
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void warnsOfSafetensorsThatWillBeCorrupt() throws Exception {
        assertThat(Jvm.in(folder)
                        .run("Saves.hugeSafetensors")
                        .clean()
                        .finding(RULE)
                        .message())
                .contains("a corrupt file, with negative offsets");
        assertThat(Jvm.in(folder).run("Saves.hugeSafetensors fixed").clean().warnings())
                .isEmpty();
    }
}
