package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Census;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import java.io.IOException;
import java.nio.file.Path;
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
            attachedToTrainer      | 1 array a step of (2048, 128) | leave it on the batch's manager
            unclosedBatches        | 1 batch a step, opened        | batch.close()
            unclosedManagers       | 1 manager a step, opened      | try-with-resources
            detachedPerRequest     | detached and never closed     | close it when you are done
            plainLoop              | left on the manager from      | NDScope
            plainLoopOfInputs      | left on the manager from      | create it on a manager that closes
            inEachValidation       | left on the model's manager   | create it on a manager that closes
            optimizerStatePerTrial | DJL's fault                   | NDScope
            repeatedLoad           | DJL's fault                   | clear()
            """)
    void namesTheLineAndItsFixWorks(String scenario, String detail, String fix) throws Exception {
        Outcome faulty = Jvm.in(folder).run("Leaks." + scenario).clean();
        Outcome fixed = Jvm.in(folder).run("Leaks." + scenario + " fixed").clean();

        assertLeak(faulty, scenario, detail, fix);
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 3);
    }

    private static void assertLeak(Outcome run, String scenario, String detail, String fix) throws IOException {
        Finding leak = run.finding("leak");
        assertThat(leak.sites()).first().isIn(Jvm.culprits(scenario));
        assertThat(leak.detail()).contains(detail);
        assertThat(leak.fix()).contains(fix);
        assertThat(run.warnings()).containsExactly("leak");
        assertThat(run.all(Finding.class)).extracting(Finding::id).containsOnly(leak.id());
        assertThat(run.all(Cleared.class)).isEmpty();
        assertThat(run.err()).contains("WARN leak: cpu grows by");
    }

    @Test
    void blamesDjlForTheCopiesThatReadingAGpuTensorLeaves() throws Exception {
        assertLeak(Jvm.in(folder).onNullGpu(1024).run("Leaks.readBack").clean(), "readBack", "DJL's fault", "NDScope");

        assertThat(Jvm.in(folder)
                        .onNullGpu(1024)
                        .run("Leaks.readBack fixed")
                        .clean()
                        .peak("cpu"))
                .isLessThan(5 * MIB);
    }

    @Test
    void seesALeakThatNoArrayRefersTo() throws Exception {
        Outcome faulty = Jvm.in(folder).run("Leaks.carriedState").clean();
        Outcome fixed = Jvm.in(folder).run("Leaks.carriedState fixed").clean();

        assertThat(faulty.finding("leak").fix()).contains("stopGradient()");
        assertThat(fixed.all(Finding.class)).isEmpty();
        assertThat(fixed.peak("cpu")).isLessThan(faulty.peak("cpu") / 3);
    }

    @Test
    void restsAfterFalseAlarms() throws Exception {
        Outcome run = Jvm.in(folder).run("Healthy.sessions").clean();

        assertThat(run.warnings()).isEmpty();
        assertThat(run.all(Census.class))
                .filteredOn(census -> census.at() == Census.Moment.SUSPICION)
                .hasSizeBetween(8, 200);
    }

    @Test
    void withdrawsGrowthThatLevelsOff() throws Exception {
        Outcome run = Jvm.in(folder).run("Leaks.boundedQueue").clean();

        assertThat(run.last(Cleared.class).id()).isEqualTo(run.finding("leak").id());
        assertThat(run.err()).contains("cleared leak on cpu: the growth levelled off", "200 train steps: no warnings");
    }

    @ParameterizedTest
    @CsvSource({"gradientWrappers, 4 arrays a step", "unclosedPredictors, 1 predictor a request"})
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
    @ValueSource(ints = {3, 18})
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
}
