package dev.headroom.rules.leak;

import static dev.headroom.harness.Job.here;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Run;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Growth in untidy programs: between steps, among small arrays, and under the cure. */
class BlindSpotsTest {
    private Job job = new Job();
    private Manager model = job.keep(job.model("net"));

    private void use(Job other) {
        job = other;
        model = job.keep(job.model("net"));
    }

    private void underTheCure() {
        Run bare = Records.RUN;
        use(new Job(
                64 * GIB,
                new Run(1, 1, "", "", "", false, false, GIB, GIB, bare.versions(), Map.of(), List.of("leaks"))));
    }

    private Outcome train(int steps, IntConsumer each) {
        return job.train(model, steps, each);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5})
    void aRolloutInTrainingModeIsJudgedWhileItRuns(int stepsBefore) {
        IntStream.range(0, stepsBefore).forEach(step -> job.step(model));
        for (int move = 0; move < 200; move++) {
            job.array(model, MIB);
            job.rolloutForward();
        }

        assertThat(job.live.standing())
                .singleElement()
                .matches(leak -> leak.isWarning() && leak.message().contains("a forward"));
    }

    @Test
    void aLoopWithoutStepsAfterLargeStepsIsJudgedBeforeTheMemoryIsFull() {
        use(new Job(GIB));
        for (int step = 0; step < 5; step++) {
            IntStream.range(0, 100).forEach(layer -> job.close(job.array(model, 200 * MIB)));
            job.step(model);
        }
        IntStream.range(0, 220).forEach(turn -> job.array(model, 4 * MIB));

        assertThat(job.live.standing()).anyMatch(finding -> finding.rule().equals("leak") && finding.isWarning());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void muchGarbageAfterAStepIsANoteUntilStepsFollowOrTheRunEnds(boolean stepsFollow) {
        IntStream.range(0, 10).forEach(step -> job.step(model));
        IntStream.range(0, 200).forEach(turn -> job.array(model, 4 * MIB));
        assertThat(job.live.standing()).singleElement().matches(note -> !note.isWarning());

        assertThat(train(stepsFollow ? 10 : 0, step -> {}).tally().standing())
                .hasSize(stepsFollow ? 0 : 1)
                .allMatch(Finding::isWarning);
    }

    @Test
    void aLittleGarbageBetweenTwoStepsIsSetUp() {
        assertThat(train(
                                40,
                                step -> IntStream.range(0, step == 20 ? 8 : 0)
                                        .forEach(shard -> job.array(model, 24 * MIB)))
                        .all(Finding.class))
                .isEmpty();
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 12})
    void twoLeaksAreToldOfTheSameEnd(int otherMib) {
        use(new Job(4 * GIB));
        long end = 4096 / (8 + otherMib);

        Outcome run = train(20, step -> {
            job.array(model, 8 * MIB);
            job.array(model, otherMib * MIB);
        });

        assertThat(run.tally().standing()).hasSize(2);
        assertThat(run.all(Finding.class))
                .allSatisfy(leak -> assertThat(leak.fullAtStep()).isCloseTo(end, withinPercentage(5)));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void leaksOnManagersThatMayYetCloseShareTheRoomOnlyOnTheSameOne(boolean isSame) {
        use(new Job(4 * GIB));
        Manager first = job.keep(job.manager("first"));
        Manager second = isSame ? first : job.keep(job.manager("second"));

        Outcome run = train(30, step -> {
            job.array(first, 12 * MIB);
            job.array(second, 4 * MIB);
        });

        assertThat(run.tally().standing())
                .hasSize(2)
                .allMatch(leak -> leak.message().contains("stays open"));
        assertThat(run.tally().standing())
                .extracting(leak -> Math.abs(leak.fullAtStep() - 256) < 10)
                .containsOnly(isSame);
    }

    @Test
    void aCacheThatFillsOrALeakThatHasStoppedTakesNoRoomFromAnother() {
        use(new Job(4 * GIB));

        Outcome run = train(80, step -> {
            job.array(model, 8 * MIB);
            job.keep(job.array(model, 2 * MIB));
            if (step <= 10) {
                job.array(model, 16 * MIB);
            }
        });

        assertThat(run.tally().standing())
                .filteredOn(leak -> leak.message().contains("8.0 MiB a step"))
                .singleElement()
                .satisfies(
                        leak -> assertThat(leak.fullAtStep()).isCloseTo((4096L - 160 - 160) / 8, withinPercentage(5)));
    }

    @Test
    void whatOneLoadLeftBehindIsNoRateInAnothersForecast() {
        use(new Job(4 * GIB));
        Array weight = job.keep(job.parameter(model, GIB));

        Outcome run = train(20, step -> {
            job.array(model, 8 * MIB);
            if (step == 10) {
                job.keep(job.load(weight));
            }
        });

        assertThat(run.tally().standing())
                .hasSize(2)
                .allMatch(Finding::isWarning)
                .filteredOn(leak -> leak.message().contains("8.0 MiB a step"))
                .singleElement()
                .satisfies(leak -> assertThat(leak.fullAtStep()).isCloseTo(2048L / 8, withinPercentage(5)));
    }

    @Test
    void threadsThatMakeOneArrayEachAreSeen() throws InterruptedException {
        for (int task = 0; task < 200; task++) {
            Thread thread = new Thread(() -> job.array(model, MIB / 2));
            thread.start();
            thread.join();
        }

        assertThat(job.finish().warnings()).containsExactly("leak");
    }

    @Test
    void oneStrayArrayDoesNotMakeGarbageOfWhatItsLineKeepsLater() {
        Outcome run = train(200, step -> {
            job.array(model, 4 * MIB);
            Array cached = step == 1 || step > 100 ? job.array(model, MIB) : null;
            if (step > 100) {
                job.keep(cached);
            }
        });

        assertThat(run.all(Finding.class).stream()
                        .filter(Finding::isWarning)
                        .map(Finding::id)
                        .distinct())
                .hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"predictor", "trainer"})
    void garbageOnOneOfManyOfDjlsManagersIsItsOwnLines(String name) {
        Manager first = job.keep(job.manager(model, name));
        Outcome run = train(60, step -> {
            if (step % 5 == 0) {
                job.keep(job.manager(model, name));
            }
            job.array(first, step > 25 ? 2 * MIB : 0);
        });

        assertThat(run.onlyStanding().isWarning()).isTrue();
        assertThat(run.onlyStanding().detail()).contains("left on the " + name + "'s manager");
    }

    @Test
    void parametersThatPileUpOnOneModelAreALeak() {
        Outcome run = train(
                200,
                step -> IntStream.range(0, step % 10 == 1 ? 4 : 0).forEach(layer -> job.parameter(model, 4 * MIB)));

        assertThat(run.onlyStanding().message()).contains("1.6 MiB a step");
    }

    @Test
    void aRegrownArrayIsNotFreedByAWalkForAnotherAccount() {
        Array[] all = {job.keep(job.array(model, MIB))};
        Outcome run = train(90, step -> {
            Array larger = job.keep(job.array(model, step * MIB));
            job.close(all[0]);
            all[0] = larger;
            job.array(model, step > 60 ? 2 * MIB : 0);
        });

        assertThat(run.all(Cleared.class)).isEmpty();
        assertThat(run.tally().standing()).hasSize(2);
    }

    @Test
    void smallArraysThatBeginToLeakLateGetTheirOwnLine() {
        IntStream.range(0, 50_000).forEach(sample -> job.keep(job.array(model, 64)));
        String line = here(3);
        Outcome run = train(3000, step -> {
            for (int i = 0; step > 1000 && i < 10; i++) {
                job.array(model, 64);
            }
        });

        assertThat(run.onlyStanding().sites()).containsExactly(line);
        assertThat(run.onlyStanding().detail()).contains("10 arrays a step", "no longer reach");
    }

    @Test
    void aLoaderThatRanBeforeTheStepsIsNotBlamedEvenWithoutAWalk() {
        job.walks = false;
        List<Array> loaded =
                IntStream.range(0, 3).mapToObj(set -> job.array(model, 9 * MIB)).toList();
        Array weights = job.array(model, MIB);
        String line = here(1);
        Outcome run = train(100, step -> job.result(step == 1 ? loaded.get(2) : weights));

        assertThat(run.onlyStanding().sites()).containsExactly(line);
    }

    @Test
    void growthThatSpeedsUpIsForecastAsSuch() {
        use(new Job(4 * GIB));
        Outcome run = train(60, step -> job.array(model, step * 512 * KIB));

        assertThat(run.onlyStanding().message()).contains("ever faster");
        assertThat(run.onlyStanding().fullAtStep()).isBetween(120L, 136L);
    }

    @Test
    void forwardsBetweenStepsAreNoEpochs() {
        Outcome run = train(
                700,
                step -> IntStream.range(0, step % 4).forEach(move -> {
                    job.array(model, 16);
                    job.evaluate();
                }));

        assertThat(run.all(Finding.class))
                .isNotEmpty()
                .allSatisfy(note -> assertThat(note.message()).contains("a step"));
    }

    @Test
    void theForecastForAManagerThatMayCloseSaysSoUntilItHasOutlivedEpochs() {
        Manager run = job.keep(job.manager("unnamed"));
        Outcome outcome = train(200, step -> {
            if (step % 50 == 0) {
                job.epochBegins();
            }
            job.array(run, 4 * MIB);
        });

        assertThat(outcome.warning("leak").message()).contains("if the arrays' manager stays open");
        assertThat(outcome.onlyStanding().message()).contains("a step and the host will be full");
    }

    @Test
    void garbageOnManagersThatCloseInTurnIsWithdrawn() {
        Deque<Manager> window = new ArrayDeque<>();
        Outcome run = train(900, step -> {
            if (step % 40 == 1) {
                window.add(job.keep(job.manager("unnamed")));
            }
            if (window.size() > 3) {
                job.close(window.remove());
            }
            job.array(window.getLast(), 2 * MIB);
        });

        assertThat(run.tally().standing()).isEmpty();
    }

    @Test
    void aFindingStandsWhileTheCureFreesWhatItIsAbout() {
        underTheCure();
        Outcome run = train(400, step -> {
            IntStream.range(0, 50).forEach(i -> job.array(model, 16));
            job.array(model, 4 * MIB);
            if (step % 20 == 0) {
                job.sweep();
            }
        });

        assertThat(run.all(Cleared.class)).isEmpty();
        assertThat(run.tally().standing()).extracting(Finding::rule).containsExactlyInAnyOrder("leak", "handle-leak");
        assertThat(run.all(Finding.class)).allMatch(finding -> finding.fullAtStep() == 0 && !finding.ended());
        assertThat(run.warning("leak").message()).endsWith("4.0 MiB a step, which cure=leaks frees as it piles up");
    }

    @Test
    void theCureIsNotCreditedWithWhatItSpares() {
        underTheCure();
        Outcome run = train(100, step -> job.named(job.array(model, 4 * MIB)));

        assertThat(run.all(Finding.class)).isNotEmpty().allSatisfy(leak -> {
            assertThat(leak.message()).doesNotContain("cure");
            assertThat(leak.fullAtStep()).isPositive();
        });
    }

    @Test
    void whatIsKeptBesideTheCuresGarbageStandsAtItsOwnRate() {
        underTheCure();
        Outcome run = train(600, step -> {
            Manager own = job.manager("unnamed");
            job.array(own, 3 * MIB);
            job.keep(job.array(own, MIB));
            if (step % 20 == 0) {
                job.sweep();
            }
        });

        assertThat(run.all(Cleared.class)).isEmpty();
        assertThat(run.onlyStanding().message()).containsPattern("grows by 1\\.\\d MiB a step");
    }

    @Test
    void aKeeperIsNamedLaterWhereTheFirstPauseHadNoTimeForIt() {
        Job slow = new Job();
        slow.namesAtOnce = false;
        Manager net = slow.model("net");
        for (int step = 0; step < 60; step++) {
            slow.keep(slow.array(net, 8 * MIB));
            slow.step(net);
        }

        assertThat(slow.finish().onlyStanding().detail()).contains("kept by " + Job.KEEPER);
    }
}
