package dev.headroom.plan;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Records;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Profile.Piece;
import dev.headroom.trace.Profile.Workspaces;
import dev.headroom.trace.Step;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PlannerTest {
    private static Profiles run(long batch, long scratch) {
        return run(profile(2, batch, scratch, false, Workspaces.NONE));
    }

    private static Profiles run(Profile... steps) {
        Profiles profiles = new Profiles();
        List.of(steps).forEach(profiles);
        return profiles;
    }

    private static Planner plan(Profile... steps) {
        return Planner.of(List.of(run(steps)), Refusal.NONE).orElseThrow();
    }

    private static long peakAt(Planner planner, long batch) {
        return planner.peak(planner.at(Vary.BATCH, batch), false);
    }

    private static Profile profile(long step, long batch, long scratch, boolean searched, Workspaces workspaces) {
        return new Profile(
                Kind.PREDICT,
                step,
                0,
                "cuda:0",
                List.of(List.of(batch, 8L)),
                0,
                false,
                Phase.NONE,
                0,
                searched,
                false,
                workspaces,
                false,
                Profile.Training.UNKNOWN,
                List.of(new Profile.Place(Phase.PREDICT, "net", "")),
                List.of(
                        new Piece(100 * MIB, 0, 0, 0, Part.PARAMETER, 0, List.of(5120L, 5120L), false, false),
                        new Piece(batch * 2 * MIB, 0, 1, 0, Part.ACTIVATION, 0, List.of(batch, MIB / 2), false, false),
                        new Piece(scratch, 0, 2, 3, Part.ACTIVATION, 0, List.of(), false, false),
                        new Piece(100 * MIB, 0, 4, 5, Part.ACTIVATION, 0, List.of(5120L, 5120L), false, false)));
    }

    @Test
    void stepsInWhichCudnnSearchedAreLeftOut() {
        Planner planner = plan(
                profile(1, 32, 600 * MIB, true, Workspaces.NONE),
                profile(2, 32, 32, false, Workspaces.NONE),
                profile(3, 64, 600 * MIB, true, Workspaces.NONE));

        assertThat(planner.profile().step()).isEqualTo(2);
        assertThat(peakAt(planner, 320)).isEqualTo(840 * MIB);
        assertThat(planner.margin()).isEqualTo(10);
    }

    @Test
    void aRunThatSearchedInEveryStepGetsAWideMargin() {
        assertThat(plan(profile(1, 32, 32, true, Workspaces.NONE)).margin()).isEqualTo(25);
    }

    @Test
    void theWorkspacesOfLaterThreadsCount() {
        Planner planner = plan(
                profile(2, 32, 32, false, Workspaces.NONE), profile(9, 32, 32, false, new Workspaces(128 * MIB, 0, 0)));

        assertThat(planner.lasting()).isEqualTo((100 + 128) * MIB);
        assertThat(peakAt(planner, 320)).isEqualTo((840 + 128) * MIB);
        assertThat(planner.largest(
                        batch -> planner.at(Vary.BATCH, batch), new Planner.Device((840 + 128) * MIB, false)))
                .isEqualTo(320);
    }

    @Test
    void eachStreamsWorkspaceTakesASegmentOfItsOwn() {
        Planner planner = plan(
                profile(2, 32, 32, false, Workspaces.NONE),
                profile(34, 32, 32, false, new Workspaces(256 * MIB, 256 * MIB, 32)));

        assertThat(peakAt(planner, 320)).isEqualTo((840 + 256) * MIB);
        assertThat(planner.largest(
                        batch -> planner.at(Vary.BATCH, batch), new Planner.Device((840 + 32 * 20) * MIB, false)))
                .isEqualTo(320);
    }

    @Test
    void aCopyOfAWeightDoesNotGrowThoughTheBatchDividesIt() {
        assertThat(peakAt(Planner.of(List.of(run(32, 32)), Refusal.NONE).orElseThrow(), 320))
                .isEqualTo(840 * MIB);
    }

    @Test
    void aSecondRunSettlesWhatOneLeavesInDoubt() {
        assertThat(peakAt(Planner.of(List.of(run(32, 128 * MIB)), Refusal.NONE).orElseThrow(), 320))
                .isEqualTo((740 + 1280) * MIB);
        assertThat(peakAt(
                        Planner.of(List.of(run(32, 128 * MIB), run(16, 128 * MIB)), Refusal.NONE)
                                .orElseThrow(),
                        320))
                .isEqualTo((740 + 128) * MIB);
    }

    private static Planner trainingAt(long batch, String device) {
        return plan(new Profile(
                Kind.TRAIN,
                2,
                0,
                device,
                List.of(List.of(batch, 8L)),
                0,
                false,
                Phase.NONE,
                0,
                false,
                false,
                Workspaces.NONE,
                false,
                Profile.Training.UNKNOWN,
                List.of(new Profile.Place(Phase.FORWARD, "net", ""), new Profile.Place(Phase.BACKWARD, "", "")),
                List.of(
                        new Piece(4 * 4096, 0, 0, 0, Part.PARAMETER, 0, List.of(4096L), false, false),
                        new Piece(batch * 4 * 4096, 0, 1, 0, Part.ACTIVATION, 0, List.of(batch, 4096L), false, false),
                        new Piece(4 * 4096, 0, 2, 3, Part.TEMPORARY, 1, List.of(), false, false))));
    }

    @ParameterizedTest
    @CsvSource({
        "32, cuda:0, 1020, 0",
        "32, cuda:0, 1024, 32",
        "32, cuda:0, 6400, 160",
        "32, cuda:0, 128000, 250",
        "1024, cuda:0, 6400, 0",
        "32, cpu, 6400, 0"
    })
    void boundsTheScratchOfABiasThatTheProfileCannotShow(long profiled, String device, long batch, long mebibytes) {
        assertThat(trainingAt(profiled, device).scratch(new Load(batch, 1, 1))).isEqualTo(mebibytes * MIB);
    }

    @Test
    void theLargestBatchLeavesRoomForThatScratchAndThePeakIsWithoutIt() {
        Planner planner = trainingAt(32, "cuda:0");

        assertThat(planner.largest(
                        batch -> planner.at(Vary.BATCH, batch), new Planner.Device((2 + 160 + 240) * MIB, false)))
                .isEqualTo(240 * 64);
        assertThat(peakAt(planner, 240 * 64)).isBetween(240 * MIB, 241 * MIB);
    }

    @Test
    void aSmallBlockPinsTheSegmentThatItWasCutFrom() {
        CachingAllocator allocator = new CachingAllocator(150 * MIB, false);
        allocator.free(allocator.allocate(100 * MIB));
        CachingAllocator.Block pin = allocator.allocate(2 * MIB);

        assertThat(allocator.allocate(100 * MIB)).isNull();
        allocator.free(pin);
        assertThat(allocator.allocate(140 * MIB)).isNotNull();
    }

    @Test
    void anInputWithoutRowsIsNotTheLongest() {
        Profiles profiles = run(32, 32);
        profiles.accept(new Step(
                Kind.PREDICT,
                3,
                0,
                "main",
                List.of(),
                Records.HOST,
                List.of(new Step.Span(Phase.PREDICT, 0, 1, List.of())),
                0,
                0,
                List.of(List.of(0L, 4L), List.of(32L, 128L))));

        assertThat(Planner.of(List.of(profiles), Refusal.NONE).orElseThrow().longest())
                .containsExactly(List.of(32L, 8L));
    }
}
