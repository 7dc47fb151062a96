package dev.headroom.rules.leak;

import static dev.headroom.harness.Job.here;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The real recorder and rules, on arrays that are only objects. */
class LeakTest {
    private Job job = new Job();
    private Manager model = job.keep(job.model("net"));

    private void onAHostOf(long limit) {
        job = new Job(limit);
        model = job.keep(job.model("net"));
    }

    private Outcome train(int steps, IntConsumer each) {
        return job.train(model, steps, each);
    }

    @Test
    void aSteadyRunHasNoFindingAndNoPause() {
        job.parameter(model, 500 * MIB);
        Outcome run = train(100, step -> job.close(job.array(model, MIB)));

        assertThat(run.steps(Kind.TRAIN)).hasSize(100);
        assertThat(run.all(Finding.class)).isEmpty();
        assertThat(job.walksMade).isZero();
    }

    @Test
    void garbageGetsAWarningAtOnceAndFewWalks() {
        String line = here(1);
        Outcome run = train(200, step -> job.array(model, 4 * MIB));

        Finding leak = run.finding("leak");
        assertThat(leak.isWarning()).isTrue();
        assertThat(leak.step()).isLessThanOrEqualTo(6);
        assertThat(leak.sites()).containsExactly(line);
        assertThat(leak.message()).contains("4.0 MiB a step");
        assertThat(leak.detail()).contains("the model \"net\"", "left on the model's manager", "no longer reach");
        assertThat(job.walksMade).isBetween(1, 4);
    }

    @Test
    void resultsFollowTheLineThatChoseTheManager() {
        String line = here(2);
        Outcome run = train(40, step -> {
            Array input = job.array(model, MIB);
            job.result(input);
        });

        assertThat(run.onlyStanding().sites()).hasSize(2).startsWith(line);
        assertThat(run.onlyStanding().message()).contains("2.0 MiB a step");
    }

    @Test
    void twoLeaksOnOneManagerAreTwoFindings() {
        Outcome run = train(80, step -> {
            job.array(model, 3 * MIB);
            job.array(model, MIB);
        });

        assertThat(run.tally().standing())
                .extracting(Finding::message)
                .satisfiesExactly(
                        first -> assertThat(first).contains("3.0 MiB a step"),
                        second -> assertThat(second).contains("1.0 MiB a step"));
    }

    @Test
    void aOneOffLoadFromTheSameLineIsNotInTheRateOrTheBytes() {
        Outcome run = train(100, step -> job.array(model, step == 70 ? 900 * MIB : MIB));

        assertThat(run.onlyStanding().message()).contains("1.0 MiB a step");
        assertThat(run.onlyStanding().bytes()).isBetween(90 * MIB, 100 * MIB);
    }

    @Test
    void aLeakThatSpeedsUpGetsItsNewRate() {
        Outcome run = train(100, step -> job.array(model, step > 40 ? 20 * MIB : MIB));

        assertThat(run.onlyStanding().message()).contains("20.0 MiB a step");
    }

    @Test
    void aDatasetLoadedInShardsIsNoFinding() {
        IntStream.range(0, 50).forEach(shard -> job.keep(job.array(model, 20 * MIB)));

        assertThat(train(10, step -> {}).all(Finding.class)).isEmpty();
    }

    @Test
    void manyOpenArraysDoNotDelayIt() {
        Manager data = job.manager("data");
        IntStream.range(0, 30_000).forEach(sample -> job.keep(job.array(data, 64)));

        assertThat(train(30, step -> job.array(model, 4 * MIB)).warning("leak").step())
                .isLessThanOrEqualTo(6);
    }

    @Test
    void whatIsKeptIsANoteUntilItHasTakenMoreThanIsLeft() {
        onAHostOf(GIB);
        Outcome run = train(200, step -> job.keep(job.array(model, 4 * MIB)));

        assertThat(run.finding("leak").isWarning()).isFalse();
        assertThat(run.finding("leak").fullAtStep()).isZero();
        assertThat(run.warning("leak").step()).isBetween(125L, 140L);
        assertThat(run.warning("leak").fullAtStep()).isBetween(250L, 260L);
        assertThat(run.onlyStanding().detail()).contains("kept by " + Job.KEEPER);
        assertThat(run.onlyStanding().fix()).doesNotContain("close");
    }

    @Test
    void withoutAWalkGarbageIsTreatedAsKept() {
        onAHostOf(GIB);
        job.walks = false;
        Outcome run = train(200, step -> job.array(model, 4 * MIB));

        assertThat(run.finding("leak").isWarning()).isFalse();
        assertThat(run.warning("leak").step()).isBetween(125L, 140L);
        assertThat(run.onlyStanding().detail())
                .contains("whether the program still uses them is unknown", "snapshot PID --prove");
    }

    @Test
    void aCacheThatFillsIsWithdrawn() {
        Deque<Array> cache = new ArrayDeque<>();
        Outcome run = train(200, step -> {
            cache.add(job.keep(job.array(model, MIB)));
            if (cache.size() > 60) {
                job.close(cache.remove());
            }
        });

        assertThat(run.warnings()).isEmpty();
        assertThat(run.all(Cleared.class))
                .singleElement()
                .extracting(Cleared::reason)
                .asString()
                .contains("levelled off");
        assertThat(run.tally().standing()).isEmpty();
    }

    @Test
    void whatACacheEvictsWithoutClosingBecomesOneWarning() {
        Deque<Array> cache = new ArrayDeque<>();
        Outcome run = train(400, step -> {
            cache.add(job.keep(job.array(model, MIB)));
            if (cache.size() > 50) {
                job.kept.remove(cache.remove());
            }
        });

        assertThat(run.onlyStanding().isWarning()).isTrue();
        assertThat(run.onlyStanding().bytes()).isBetween(320 * MIB, 350 * MIB);
    }

    @Test
    void sessionsThatComeAndGoAreAskedAboutAsManagers() {
        Random random = new Random(1);
        List<Manager> sessions = new ArrayList<>();
        Outcome run = train(1000, step -> {
            if (step % 5 == 1) {
                sessions.add(job.keep(job.manager("session-" + step)));
            }
            job.array(sessions.get(random.nextInt(sessions.size())), MIB / 2);
            if (sessions.size() > 20) {
                job.close(sessions.remove(random.nextInt(20)));
            }
        });

        assertThat(run.finding("leak").detail()).containsPattern("1 manager every \\d steps, kept by");
        assertThat(run.warnings()).isEmpty();
        assertThat(run.tally().standing()).isEmpty();
    }

    @Test
    void aSawtoothIsWithdrawnAndNotRaisedAgain() {
        Manager[] scope = {job.manager("unnamed")};
        Outcome run = train(300, step -> {
            job.array(scope[0], 2 * MIB);
            if (step % 30 == 0) {
                job.close(scope[0]);
                scope[0] = job.manager("unnamed");
            }
        });

        assertThat(run.all(Cleared.class))
                .singleElement()
                .extracting(Cleared::reason)
                .asString()
                .contains("again and again");
        assertThat(run.tally().standing()).isEmpty();
    }

    @Test
    void unclosedBatchesStayALiveLeakThoughEachEpochFreesThem() {
        Manager[] iterator = {job.manager(model, "iterator")};
        Outcome run = train(175, step -> {
            job.array(job.manager(iterator[0], "batch"), 2 * MIB);
            if (step % 30 == 0) {
                job.close(iterator[0]);
                iterator[0] = job.manager(model, "iterator");
            }
        });

        assertThat(run.onlyStanding().fix()).contains("batch.close()");
        assertThat(run.onlyStanding().ended()).isFalse();
    }

    @Test
    void aBatchThatSpansAFewStepsIsNoFinding() {
        Manager[] batch = {job.manager(model, "unnamed")};
        Outcome run = train(100, step -> {
            job.array(batch[0], 30 * MIB);
            if (step % 10 == 0) {
                job.close(batch[0]);
                batch[0] = job.manager(model, "unnamed");
            }
        });

        assertThat(run.all(Finding.class)).isEmpty();
    }

    @Test
    void aLeakThatEndsWithItsModelStaysOnRecordAsEnded() {
        Manager tagger = job.model("tagger");
        Outcome run = train(100, step -> {
            if (step < 40) {
                job.array(tagger, MIB);
            } else if (step == 40) {
                job.close(tagger);
            }
        });

        assertThat(run.onlyStanding().ended()).isTrue();
        assertThat(run.records().indexOf(run.onlyStanding()))
                .as("told before the exit, which a killed run never reaches")
                .isLessThan(run.records().indexOf(run.last(Step.class)));
        assertThat(run.onlyStanding().detail()).contains("\"tagger\"").doesNotContain("\"net\"");
    }

    @Test
    void aDroppedModelIsTheFindingAndOneInUseIsNot() {
        IntConsumer open = step -> {
            if (step % 10 == 0) {
                job.parameter(job.model("ranker"), 16 * MIB);
            }
        };
        Finding leak = train(100, open).onlyStanding();
        assertThat(leak.isWarning()).isTrue();
        assertThat(leak.message()).contains("16.0 MiB with each model");
        assertThat(leak.detail()).contains("\"ranker\"", "opened and never closed");

        onAHostOf(64 * GIB);
        assertThat(train(100, step -> job.parameter(job.keep(job.model("tenant-" + step)), 16 * MIB))
                        .warnings())
                .isEmpty();
    }

    @Test
    void aViewThatPinsItsStorageIsToldToBeDuplicated() {
        Manager results = job.manager("results");
        Finding leak = train(20, step -> {
                    Manager batch = job.manager(model, "unnamed");
                    Array output = job.array(batch, 8 * MIB);
                    job.attach(job.keep(job.view(output, 64 * KIB)), results);
                    job.close(batch);
                })
                .onlyStanding();

        assertThat(leak.detail()).contains("a view of 64.0 KiB that pins a storage of 8.0 MiB");
        assertThat(leak.fix()).contains("duplicate()");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void loadsAreCountedInLoadsAndOneAloneHasNoRate(boolean walks) {
        job.walks = walks;
        Array weights = job.parameter(model, 32 * MIB);
        for (int load = 0; load < 6; load++) {
            job.kept.remove(weights);
            weights = job.keep(job.load(weights));
        }
        Outcome run = job.finish();

        assertThat(run.finding("leak").message()).isEqualTo("cpu holds 32.0 MiB that one load left behind");
        assertThat(run.onlyStanding().message()).contains("32.0 MiB a load", "more loads; 192 MiB so far");
        assertThat(run.onlyStanding().isWarning()).isTrue();
    }

    @Test
    void aLeakInEachEpochIsCountedInEpochs() {
        Outcome run = train(400, step -> {
            if (step % 50 == 0) {
                job.epochBegins();
                job.array(model, 6 * MIB);
            }
        });

        assertThat(run.onlyStanding().message()).contains("6.0 MiB an epoch", "more epochs");
    }

    @Test
    void codeWithoutStepsIsCountedInArrays() {
        IntStream.range(0, 100).forEach(turn -> job.array(model, 2 * MIB));

        assertThat(job.finish().onlyStanding().message())
                .contains("2.0 MiB with each array")
                .doesNotContain("second");
    }

    @Test
    void aFewLargePiecesAreWarnedOfBeforeTheyFillTheMemory() {
        onAHostOf(GIB);
        Outcome run = train(29, step -> {
            if (step % 10 == 5) {
                job.array(model, 300 * MIB);
            }
        });

        assertThat(run.warning("leak").step()).isLessThan(20);
    }

    @Test
    void anArrayThatIsReplacedByEverLargerOnesIsANote() {
        Array[] all = {job.keep(job.array(model, MIB))};
        Outcome run = train(60, step -> {
            Array larger = job.keep(job.array(model, step * MIB));
            job.close(all[0]);
            all[0] = larger;
        });

        assertThat(run.onlyStanding().detail()).contains("replaced by an ever larger one");
        assertThat(run.warnings()).isEmpty();
    }

    @Test
    void aLeakInBurstsStandsWithTheBytesOfThemAll() {
        for (int request = 0; request < 800; request++) {
            if (request % 200 / 50 == 1) {
                job.array(model, MIB);
            }
            job.request();
        }

        assertThat(job.live.standing())
                .singleElement()
                .extracting(Finding::bytes)
                .isEqualTo(200 * MIB);
        assertThat(job.finish().onlyStanding().message()).contains("a request", "200 MiB so far");
    }

    @Test
    void managersLeftOpenAreHandles() {
        Outcome run = train(200, step -> job.manager(model, "scratch"));

        assertThat(run.finding("handle-leak").detail()).contains("1 manager a step, opened and never closed");
        assertThat(run.warnings()).isEmpty();
    }
}
