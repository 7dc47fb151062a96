package dev.headroom.rules.leak;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Finding;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The host has 64 GiB here, and direct buffers may take 1 GiB. */
class NearestLimitTest {
    private final Job job = new Job();
    private final Manager model = job.keep(job.model("net"));

    private Outcome train(int steps, IntConsumer each) {
        return job.train(model, steps, each);
    }

    private void leakBuffer(long bytes) {
        job.array(model, bytes);
        job.buffers += bytes;
    }

    @ParameterizedTest
    @CsvSource({"1, 4, 256", "5, 16, 320", "1, 1, 1024"})
    void everyStatementNamesTheLimitOnDirectBuffers(int every, long mebibytes, long full) {
        Outcome run = train((int) full - 10, step -> {
            if (step % every == 0) {
                leakBuffer(mebibytes * MIB);
            }
        });

        assertThat(run.all(Finding.class)).isNotEmpty().allSatisfy(leak -> {
            assertThat(leak.message()).contains("the limit on direct buffers");
            assertThat(leak.fullAtStep()).isBetween(full - 6, full + 6);
        });
    }

    @Test
    void anUnprovenLeakIsWarnedOfHalfwayToThatLimit() {
        job.walks = false;
        Finding leak = train(250, step -> leakBuffer(4 * MIB)).warning("leak");

        assertThat(leak.step()).isBetween(125L, 140L);
        assertThat(leak.fullAtStep()).isBetween(250L, 260L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBufferThatHasLongBeenFullIsNotBlamedWhenAnotherLineReachesTheLimit(boolean wanders) {
        for (int step = 1; step <= 400; step++) {
            if (step <= 100 || (wanders && step == 399)) {
                job.keep(job.array(model, step <= 100 ? 40 * MIB : 8 * MIB));
            }
            if (step > 100) {
                job.array(model, 200 * MIB);
            }
            job.step(model);
        }
        job.refuse(4 * GIB);
        Outcome run = job.finish();

        assertThat(run.finding("out-of-memory").cause()).isEqualTo("leak");
        assertThat(run.tally().standing())
                .filteredOn(finding -> finding.rule().equals("leak"))
                .singleElement()
                .satisfies(leak -> assertThat(leak.message()).contains("200 MiB a step"));
    }

    @Test
    void buffersThatCameOnceAreNotTakenForTheLeak() {
        Outcome run = train(100, step -> {
            job.array(model, 4 * MIB);
            job.buffers += step == 30 ? 900 * MIB : 0;
        });

        assertThat(run.all(Finding.class))
                .isNotEmpty()
                .allSatisfy(leak -> assertThat(leak.message()).contains("the host will be full"));
    }
}
