package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HealthyIT {
    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(
            strings = {
                "gan",
                "accumulation",
                "integratedGradients",
                "forwardsOnAWorker",
                "skippedBatches",
                "preloadedByAttaching",
                "distillation",
                "monteCarloDropout",
                "prefetchingLoader",
                "weightsUpdatedByHand"
            })
    void staysQuietAboutHealthyPrograms(String scenario) throws Exception {
        assertThat(Jvm.in(folder).run("Healthy." + scenario).clean().all(Finding.class))
                .isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"gradualUnfreezing", "batchesSortedByLength"})
    @Tag("slow")
    void andAboutLongerOnes(String scenario) throws Exception {
        staysQuietAboutHealthyPrograms(scenario);
    }

    @Test
    void predictionsKeptForAMetricGetOneNoteThatIsWithdrawn() throws Exception {
        Outcome run = Jvm.in(folder).run("Healthy.predictionsKeptForAMetric").clean();

        assertThat(run.warnings()).isEmpty();
        assertThat(run.all(Cleared.class)).hasSize(1);
        assertThat(run.tally().standing()).isEmpty();
    }
}
