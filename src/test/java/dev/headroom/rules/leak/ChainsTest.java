package dev.headroom.rules.leak;

import static dev.headroom.harness.Job.here;
import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Finding;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Which line and which array a finding names, where results are computed from each other. */
class ChainsTest {
    private final Job job = new Job();
    private final Manager model = job.keep(job.model("net"));

    private Outcome train(int steps, IntConsumer each) {
        return job.train(model, steps, each);
    }

    @Test
    void aChainOfResultsIsBlamedOnTheLineThatPutItsFirstArrayThere() {
        String line = here(3);
        Outcome run = train(600, step -> {
            if (step > 300) {
                Array layer = job.array(model, 20 * KIB);
                for (int i = 0; i < 30; i++) {
                    layer = job.result(layer);
                }
            }
        });

        assertThat(run.onlyStanding().sites()).startsWith(line);
        assertThat(run.onlyStanding().detail()).contains("31 arrays a step");
    }

    @Test
    void aLineIsNotBlamedForResultsOfOlderArraysThatFollowIt() {
        Array table = job.keep(job.array(model, KIB));
        String line = here(3);
        Outcome run = train(60, step -> {
            job.array(model, KIB);
            IntStream.range(0, 1500).forEach(row -> job.result(table));
        });

        assertThat(run.onlyStanding().sites()).containsExactly(line);
    }

    @Test
    void aSmallStartGoesFirstWhereMovingItWouldFreeAll() {
        String start = here(2);
        Outcome run = train(100, step -> {
            Array input = job.array(model, 32 * KIB);
            job.result(input, 2 * MIB);
        });

        assertThat(run.onlyStanding().sites()).startsWith(start);
    }

    @Test
    void whereLaterStepsUseTheStartTheLineWithMostOfTheGarbageGoesFirst() {
        String start = here(3);
        String most = here(6);
        Outcome run = train(100, step -> {
            Array input = job.array(model, 32 * KIB);
            if (step % 2 == 0) {
                job.keep(input);
            }
            job.result(input, 2 * MIB);
        });

        assertThat(run.onlyStanding().sites()).containsExactly(most, start);
        assertThat(run.onlyStanding().detail()).contains("such as (" + 2 * MIB + ")");
    }

    @Test
    void viewsOfAnArrayThatIsOpenAnywayAreNotSaidToPinIt() {
        Array corpus = job.keep(job.array(model, 8 * MIB));
        Outcome run = train(100, step -> {
            Array row = job.view(corpus, KIB);
            job.result(row, MIB);
        });

        assertThat(run.onlyStanding().detail()).contains("2 arrays a step").doesNotContain("pins");
    }

    @Test
    void aLineThatMakesOnlyViewsIsGivenNoBytesOfAnotherWhoseArraysHaveThatSize() {
        Array weights = job.keep(job.array(model, 256 * KIB));
        String copies = here(3);
        Outcome run = train(2000, step -> {
            job.view(weights, 256 * KIB);
            job.array(model, 256 * KIB);
        });

        assertThat(run.all(Finding.class))
                .filteredOn(Finding::isWarning)
                .isNotEmpty()
                .allSatisfy(leak -> {
                    assertThat(leak.sites()).containsExactly(copies);
                    assertThat(leak.message()).contains("256 KiB a step");
                });
    }

    @Test
    void ofALinesArraysTheLargestIsShown() {
        Outcome run = train(100, step -> IntStream.of(3, 900, 1, 40, 7).forEach(size -> job.array(model, size * KIB)));

        assertThat(run.onlyStanding().detail()).contains("5 arrays a step of (" + 900 * KIB + ")");
    }
}
