package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Census;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LeakIT {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            inputOnModelManager    | left on the model's manager   | create it on a manager that closes
            unclosedBatches        | 1 batch a step, opened        | batch.close()
            detachedPerRequest     | detached and never closed     | close it when you are done
            plainLoop              | left on the NDManager created at      | NDScope
            droppedModels          | in the model "net", 1 model   | try-with-resources
            """)
    void namesTheLineAndItsFixWorks(String scenario, String detail, String fix) throws Exception {
        Outcome faulty = Jvm.in(folder).run("Leaks." + scenario).clean();
        Outcome fixed = Jvm.in(folder).run("Leaks." + scenario + " fixed").clean();

        assertLeak(faulty, scenario, detail, fix);
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 3);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            unclosedManagers       | 1 manager a step, opened      | try-with-resources
            attachedToTrainer      | 1 array a step of (2048, 128) | leave it on the batch's manager
            optimizerStatePerTrial | DJL's fault                   | NDScope
            repeatedLoad           | DJL's fault                   | clear()
            """)
    @Tag("slow")
    void soItDoesForOthersLikeThem(String scenario, String detail, String fix) throws Exception {
        namesTheLineAndItsFixWorks(scenario, detail, fix);
    }

    private static void assertLeak(Outcome run, String scenario, String detail, String fix) throws IOException {
        Finding leak = run.warning("leak");

        assertThat(leak.sites()).first().isIn(Jvm.culprits(scenario));
        assertThat(leak.detail()).contains(detail);
        assertThat(leak.fix()).contains(fix);
        assertThat(run.warnings()).containsExactly("leak");
        assertThat(run.all(Finding.class)).extracting(Finding::id).containsOnly(leak.id());
        assertThat(run.all(Cleared.class)).isEmpty();
        assertThat(run.err()).contains("WARN leak: cpu grows by");
    }

    @ParameterizedTest
    @CsvSource({"readBack, NDScope", "movedToHost, close each copy"})
    void blamesDjlForTheCopiesOfAGpuTensor(String scenario, String fix) throws Exception {
        Outcome faulty = Jvm.in(folder).onNullGpu(1024).run("Leaks." + scenario).clean();
        Outcome fixed = Jvm.in(folder)
                .onNullGpu(1024)
                .run("Leaks." + scenario + " fixed")
                .clean();

        assertLeak(faulty, scenario, "DJL's fault", fix);
        assertThat(fixed.peak("cpu")).isLessThan(5 * MIB);
    }

    @Test
    void namesTheLineThatCarriesAGraphOver() throws Exception {
        Outcome faulty = Jvm.in(folder).run("Leaks.carriedState").clean();
        Outcome fixed = Jvm.in(folder).run("Leaks.carriedState fixed").clean();

        assertLeak(faulty, "carriedState", "carries its autograd graph", "stopGradient()");
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 3);
    }

    @Test
    @Tag("slow")
    void sessionsInARowGetNoFindingAndFewCensuses() throws Exception {
        Outcome run = Jvm.in(folder).run("Healthy.sessions").clean();

        assertThat(run.tally().standing()).isEmpty();
        assertThat(run.warnings()).isEmpty();
        assertThat(run.all(Census.class)).hasSizeLessThan(20);
    }

    @ParameterizedTest
    @ValueSource(ints = {17, 25})
    void namesTheFieldThatKeepsAQueueAndWithdrawsTheNoteWhenThatIsFull(int java) throws Exception {
        Outcome run = Jvm.in(folder)
                .java(java == 17 ? Jvm.JAVA : Installed.java(java))
                .run("Kept.boundedQueue")
                .clean();

        assertThat(run.last(Finding.class).detail()).contains("kept by Kept.memory (ArrayDeque)");
        assertThat(run.last(Cleared.class).id()).isEqualTo(run.finding("leak").id());
        assertThat(run.warnings()).isEmpty();
        assertThat(run.err())
                .containsPattern("cleared leak on cpu: the growth levelled off .*\\(it was at \\w+\\.java:\\d+\\)");
    }

    @Test
    @Tag("slow")
    void advisesADuplicateOfAViewThatPinsItsStorage() throws Exception {
        Outcome faulty = Jvm.in(folder).run("Kept.firstRows").clean();
        Outcome fixed = Jvm.in(folder).run("Kept.firstRows fixed").clean();

        Finding leak = faulty.last(Finding.class);
        assertThat(leak.sites()).first().isIn(Jvm.culprits("firstRows"));
        assertThat(leak.detail()).contains("a view of 4.0 KiB that pins a storage of 4.0 MiB");
        assertThat(leak.fix()).contains("duplicate()");
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 3);
    }

    @Test
    @Tag("slow")
    void aStorageThatAKeptViewUsesIsNoGarbage() throws Exception {
        Outcome run = Jvm.in(folder).run("Kept.reshapedEmbeddings").clean();

        assertThat(run.warnings()).isEmpty();
        assertThat(run.finding("leak").detail()).contains("kept by");
    }

    @Test
    void reportsALeakOnAThreadThatRunsOnlyAMethodReference() throws Exception {
        Finding leak = Jvm.in(folder).run("Leaks.methodReference").clean().warning("leak");

        assertThat(leak.sites()).containsExactly("a method reference in Leaks");
        assertThat(leak.message()).contains("1.0 MiB with each array");
        assertThat(leak.detail()).contains("the NDManager created at Leaks.java");
    }

    @Test
    @Tag("slow")
    void walksNoHeapWhenToldNotTo() throws Exception {
        Outcome run = Jvm.in(folder)
                .flags("-Xlog:safepoint")
                .options("heap-walk=off")
                .run("Leaks.attachedToTrainer")
                .clean();
        Outcome walked = Jvm.in(folder)
                .flags("-Xlog:safepoint")
                .run("Leaks.attachedToTrainer")
                .clean();

        assertThat(walked.out()).contains("HeapWalk");
        assertThat(run.out()).doesNotContain("HeapWalk");
        assertThat(run.warnings()).isEmpty();
        assertThat(run.finding("leak").sites()).first().isIn(Jvm.culprits("attachedToTrainer"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            unclosedResults | IValues that are never closed | close each IValue
            tupleInputs     | DJL's fault                   | build the inputs as IValues yourself
            droppedScripts  | in the model "ranker"         | try-with-resources
            """)
    @Tag("slow")
    void namesWhatHoldsTensorsThatAreInNoArray(String scenario, String detail, String fix) throws Exception {
        Outcome faulty = Jvm.in(folder).run("Hidden." + scenario).clean();
        Outcome fixed = Jvm.in(folder).run("Hidden." + scenario + " fixed").clean();

        assertLeak(faulty, scenario, detail, fix);
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 2);
    }

    @Test
    @Tag("slow")
    void seesWhatNativeCodeKeepsOnTheHost() throws Exception {
        Finding leak = Jvm.in(folder)
                .options("host-limit=1g")
                .run("Hidden.nativeScratch")
                .clean()
                .warning("leak");

        assertThat(leak.device()).isEqualTo(Finding.HOST);
        assertThat(leak.fullAtStep()).isBetween(300L, 520L);
        assertThat(Jvm.in(folder)
                        .options("host-limit=1g")
                        .run("Hidden.nativeScratch fixed")
                        .clean()
                        .all(Finding.class))
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void tellsCublasWorkspacesFromALeak() throws Exception {
        Outcome run = Jvm.in(folder).onNullGpu(1024).run("Hidden.manyThreads").clean();
        Outcome fixed = Jvm.in(folder)
                .onNullGpu(1024)
                .env("CUBLAS_WORKSPACE_CONFIG", ":16:8")
                .run("Hidden.manyThreads")
                .clean();

        assertThat(run.onlyStanding().rule()).isEqualTo("cublas-workspaces");
        assertThat(run.onlyStanding().message()).contains("20 threads");
        assertThat(fixed.peak("cuda:0")).isLessThan(run.peak("cuda:0") / 5);
        assertThat(Jvm.in(folder)
                        .onNullGpu(1024)
                        .run("Hidden.manyThreads fixed")
                        .clean()
                        .all(Finding.class))
                .isEmpty();
    }

    @Test
    @Tag("slow")
    void blamesDjlForTheManagersOfTrainingOnTwoDevices() throws Exception {
        Finding note = Jvm.in(folder)
                .onNullGpu(512)
                .env("NULLGPU_COUNT", "2")
                .run("Gpus.fitOnTwoDevices")
                .clean()
                .onlyStanding();

        assertThat(note.detail()).contains("EasyTrain.fit", "DJL's fault");
        assertThat(note.fix()).startsWith("none in your code");
    }

    @ParameterizedTest
    @CsvSource({"gradientWrappers, 4 arrays a step", "unclosedPredictors, 1 predictor a request"})
    @Tag("slow")
    void notesHandlesThatPileUpWithoutClaimingBytes(String scenario, String detail) throws Exception {
        Outcome faulty = Jvm.in(folder).run("Leaks." + scenario).clean();
        Outcome fixed = Jvm.in(folder).run("Leaks." + scenario + " fixed").clean();

        Finding note = faulty.finding("handle-leak");
        assertThat(note.sites()).first().isIn(Jvm.culprits(scenario));
        assertThat(note.detail()).contains(detail);
        assertThat(note.bytes()).isLessThan(MIB);
        assertThat(faulty.warnings()).isEmpty();
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.last(Step.class).arrays() + fixed.last(Step.class).managers())
                .isLessThan(50);
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 7, 18})
    void forecastsTheStepAtWhichTheDeviceIsFull(int mebibytesPerStep) throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(512)
                .flags("-Dleak=" + mebibytesPerStep)
                .run("Gpus.leakUntilFull");

        Finding leak = run.finding("leak");
        Finding failure = run.finding("out-of-memory");
        assertThat(leak.sites()).first().isIn(Jvm.culprits("leakUntilFull"));
        assertThat(leak.step()).isLessThanOrEqualTo(failure.step() / 4);
        assertThat(leak.fullAtStep()).isBetween(failure.step() * 9 / 10, failure.step() * 11 / 10);
        assertThat(failure.cause()).isEqualTo("leak");
        assertThat(run.warnings()).containsExactly("leak", "out-of-memory");
        assertThat(run.status()).isOne();
    }

    /** The second is stated later, since it takes a while to see what its segments waste. */
    @Test
    void eachOfTwoLeaksAllowsForTheOtherFromItsFirstWarning() throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(2048)
                .flags("-Dleak=4", "-DsecondLeak=12")
                .run("Gpus.leakUntilFull");

        long end = run.finding("out-of-memory").step();
        List<Finding> leaks = run.all(Finding.class).stream()
                .filter(finding -> finding.rule().equals("leak") && finding.step() < end / 2)
                .toList();
        assertThat(leaks.stream().map(Finding::id).distinct()).hasSize(2);
        assertThat(leaks).allSatisfy(leak -> assertThat(leak.fullAtStep()).isCloseTo(end, withinPercentage(10)));
    }
}
