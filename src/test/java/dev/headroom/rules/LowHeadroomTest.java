package dev.headroom.rules;

import static dev.headroom.rules.MadeUpRun.censusOfALoader;
import static dev.headroom.rules.MadeUpRun.cpu;
import static dev.headroom.rules.MadeUpRun.gpu;
import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.RuleNames.GRAD_IN_VALIDATION;
import static dev.headroom.trace.RuleNames.LOW_HEADROOM;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.StubEvidence;
import dev.headroom.support.Faults;
import dev.headroom.trace.Finding;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LowHeadroomTest {
    private final MadeUpRun run = new MadeUpRun();

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
    910 | 0   | 0   | run java -jar headroom.jar fit
    810 | 100 | 0   | run java -jar headroom.jar fit
    660 | 0   | 250 | run java -jar headroom.jar fit
    610 | 0   | 300 | stop the other processes on this GPU, or run java -jar headroom.jar fit
    """)
    void warnsAboveNineTenthsOfADevice(long peak, long stranded, long outside, String fix) {
        assertThat(run.steps(1, gpu(peak - 10, stranded, outside)).findings()).isEmpty();

        Finding finding = run.steps(3, gpu(peak, stranded, outside)).only(LOW_HEADROOM);

        assertThat(finding.message()).startsWith("cuda:0 is at 91% of ");
        assertThat(finding.sites()).containsExactly(StubEvidence.CURRENT_LINE);
        assertThat(finding.fix()).startsWith(fix);
    }

    @Test
    void itIsHeardThoughARuleBeforeItThrows() {
        run.evidence.isBroken = true;
        try {
            assertThat(run.steps(1, gpu(950, 0, 0)).findings())
                    .extracting(Finding::rule)
                    .containsExactly(LOW_HEADROOM);
            assertThat(Faults.count()).isPositive();
        } finally {
            Faults.reset();
        }
    }

    @Test
    void estimatesCountOnlyThePeak() {
        assertThat(MadeUpRun.estimated().steps(1, gpu(610, 0, 300)).findings()).isEmpty();
        assertThat(MadeUpRun.estimated()
                        .steps(1, gpu(910, 0, 0))
                        .only(LOW_HEADROOM)
                        .message())
                .endsWith("910 MiB at the peak");
    }

    @Test
    void blamesALoadersQueue() {
        run.evidence.answerWith(censusOfALoader());

        Finding finding = run.steps(1, gpu(950, 0, 0)).only(LOW_HEADROOM);

        assertThat(finding.message()).endsWith("400 MiB is in 50 batches that the data loader has prefetched");
        assertThat(finding.fix()).contains("optPrefetchNumber");
    }

    @Test
    void warnsNearTheHostsLimitIfItHasOne() {
        run.host.limit = 0;
        assertThat(run.steps(1, cpu(20)).findings()).isEmpty();

        run.host.limit = 550;
        assertThat(run.steps(1, cpu(20)).only(LOW_HEADROOM).message())
                .contains("of 550 MiB: 500 MiB resident", "the kernel kills the process");
    }

    @Test
    void judgesTheHeapByWhatACollectionOfTheOldGenerationLeaves() {
        run.host.heap = 295;
        run.host.heapLive = 290;
        assertThat(run.steps(1, cpu(20)).findings()).isEmpty();

        run.evidence.heapKept = 280 * MIB;
        assertThat(run.steps(1, cpu(20)).only(LOW_HEADROOM).fix()).isEqualTo("raise -Xmx");
    }

    @Test
    void staysQuietWhenAnotherRuleHasSaidWhy() {
        run.see(new MadeUpForwards().record()).steps(1, gpu(950, 0, 0));

        assertThat(run.findings()).extracting(Finding::rule).containsExactly(GRAD_IN_VALIDATION);
    }

    @Test
    void aDeviceThatCureOffloadKeepsFullIsNoCauseForAlarm() {
        run.evidence.offloading = "cuda:0";

        assertThat(run.steps(3, gpu(950, 0, 0)).findings()).isEmpty();
    }
}
