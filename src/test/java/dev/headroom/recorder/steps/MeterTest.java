package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Job;
import dev.headroom.support.Daemon;
import dev.headroom.trace.Kind;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Test;

class MeterTest {
    private static long pinnedAfterADipIsReadOn(Executor reader) {
        Job job = new Job();
        job.djl.strand(14 * MIB);
        job.request(() -> {
            job.djl.strand(9 * MIB);
            CompletableFuture.runAsync(job::census, reader).join();
            job.djl.strand(14 * MIB);
        });
        return job.finish().steps(Kind.PREDICT).get(0).devices().get(0).pinned();
    }

    @Test
    void whatAStepPinsDoesNotDependOnWhenTheAgentsThreadsLook() {
        assertThat(pinnedAfterADipIsReadOn(Runnable::run)).isEqualTo(9 * MIB);
        assertThat(pinnedAfterADipIsReadOn(work -> Daemon.start("clock", work))).isEqualTo(14 * MIB);
    }
}
