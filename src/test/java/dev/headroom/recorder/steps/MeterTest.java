package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.support.Daemon;
import dev.headroom.trace.Kind;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Test;

class MeterTest {
    private static final Executor CLOCK = work -> Daemon.start("clock", work);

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

    private static long retainedAfterADipIsReadOn(Executor reader, boolean tracksLows) {
        Job job = new Job();
        job.djl.tracksLows = tracksLows;
        Manager manager = job.manager("inputs");
        Array input = job.array(manager, 14 * MIB);
        job.request();
        job.request(() -> {
            job.close(input);
            job.array(manager, 9 * MIB);
            CompletableFuture.runAsync(job::census, reader).join();
            job.array(manager, 5 * MIB);
        });
        long weights = job.djl.allocated() - 14 * MIB;
        return job.finish().steps(Kind.PREDICT).get(1).devices().get(0).retained() - weights;
    }

    @Test
    void aStepsLowPointIsWhatTheApplicationSawOrTheAllocatorTracked() {
        assertThat(retainedAfterADipIsReadOn(Runnable::run, false)).isEqualTo(9 * MIB);
        assertThat(retainedAfterADipIsReadOn(CLOCK, false)).isEqualTo(14 * MIB);
        assertThat(retainedAfterADipIsReadOn(CLOCK, true)).isZero();
    }

    @Test
    void whatAStepPinsDoesNotDependOnWhenTheAgentsThreadsLook() {
        assertThat(pinnedAfterADipIsReadOn(Runnable::run)).isEqualTo(9 * MIB);
        assertThat(pinnedAfterADipIsReadOn(CLOCK)).isEqualTo(14 * MIB);
    }
}
