package dev.headroom.rules;

import static dev.headroom.rules.MadeUpRun.LINE;
import static dev.headroom.rules.MadeUpRun.census;
import static dev.headroom.rules.MadeUpRun.cpu;
import static dev.headroom.rules.MadeUpRun.holder;
import static dev.headroom.trace.RuleNames.FRAGMENTATION;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.trace.Census;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Settings;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MallocFragmentationTest {
    /** The process grows by 400 MiB after its first step, of which malloc has so much free. */
    private static MadeUpRun grown(MadeUpRun run, long peak, long mallocFree) {
        run.evidence.answerWith(census(
                mallocFree,
                holder(Census.Keeper.PARAMETERS, "", DeviceMemory.CPU, 4, 900, "Net.java:5"),
                holder(Census.Keeper.MANAGER, "model", DeviceMemory.CPU, 5, 1, "Data.java:9"),
                holder(Census.Keeper.MANAGER, "model", DeviceMemory.CPU, 1, 400, LINE)));
        run.steps(1, cpu(peak));
        run.host.rss += 400;
        return run.steps(1, cpu(peak));
    }

    @Test
    void namesTheLineWithTheMostSurvivorsFirst() {
        Finding finding = grown(new MadeUpRun(), 20, 380).only(FRAGMENTATION);

        assertThat(finding.device()).isEqualTo(Finding.HOST);
        assertThat(finding.message()).contains("glibc holds 380 MiB", "never needed more than 20.0 MiB");
        assertThat(finding.sites()).containsExactly(LINE, "Data.java:9");
        assertThat(finding.fix()).contains("MALLOC_MMAP_THRESHOLD_=131072", "Java arrays", "cure=fragmentation");
    }

    @Test
    void doesNotAdviseAThresholdThatIsSet() {
        MadeUpRun run = MadeUpRun.withSetting(Settings.MMAP_THRESHOLD, "131072");

        assertThat(grown(run, 20, 380).only(FRAGMENTATION).fix()).startsWith("keep small results in Java arrays");
    }

    @Test
    void growthThatIsNotFreeInMallocIsSomethingElse() {
        assertThat(grown(new MadeUpRun(), 20, 200).findings()).isEmpty();
    }

    @Test
    void mallocMayKeepWhatThePeakNeeded() {
        assertThat(grown(new MadeUpRun(), 400, 380).findings()).isEmpty();
    }

    private static void grow(MadeUpRun run, long by, long mallocFree) {
        run.evidence.answerWith(census(mallocFree));
        run.host.rss += by;
        run.steps(1, cpu(20));
    }

    @ParameterizedTest
    @CsvSource({"230, 70", "300, 100", "3000, 900"})
    void mallocMayKeepWhatManySmallArraysNeededForThemselves(long whileOpen, long untilClosed) {
        MadeUpRun run = new MadeUpRun().steps(1, cpu(20));
        grow(run, whileOpen, 10);
        grow(run, untilClosed, whileOpen + untilClosed);

        assertThat(run.findings()).isEmpty();
    }

    @Test
    void nativeMemoryThatIsStillInUseHidesNothing() {
        MadeUpRun run = new MadeUpRun().steps(1, cpu(20));
        grow(run, 1000, 10);
        grow(run, 400, 410);

        assertThat(run.only(FRAGMENTATION).message()).contains("glibc holds 410 MiB");
    }

    @Test
    void estimatesCannotTell() {
        assertThat(grown(MadeUpRun.estimated(), 20, 380).findings()).isEmpty();
    }
}
