package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Shared;
import dev.headroom.programs.GcBeforeBackward;
import dev.headroom.programs.LongRun;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import dev.headroom.trace.Settings;
import dev.headroom.trace.Step;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CuresIT {
    @TempDir
    Path folder;

    private Jvm cured(String cures) {
        return Jvm.in(folder).options("cure=" + cures).flags("-Dcured=true", "-Xverify:all");
    }

    private Jvm bare() {
        return Jvm.in(folder).withoutAgent();
    }

    private static void assertDiesOf(String error, Outcome uncured) {
        assertThat(uncured.err()).contains(error);
        assertThat(uncured.status()).isOne();
    }

    private static Cured saved(Outcome run, Cure cure) {
        return run.tally().cured().stream()
                .filter(each -> each.cure().equals(cure.toString()))
                .findFirst()
                .orElseThrow(() -> new AssertionError(run.err()));
    }

    @ParameterizedTest
    @ValueSource(ints = {17, 25})
    void freesNothingThatTheProgramStillReads(int java) throws Exception {
        Outcome run = cured("all")
                .java(java == 17 ? Jvm.JAVA : Installed.java(java))
                // Shenandoah clears every soft reference when it is asked for a collection.
                .flags("-Xmn512m", java == 17 ? "-XX:+UseG1GC" : "-XX:+UseShenandoahGC")
                .run("Hazards.all")
                .clean();

        assertThat(run.results())
                .containsExactly(
                        "RESULT midway 0.0",
                        "RESULT view 200.0",
                        "RESULT graph 8192.0",
                        "RESULT lent 4.0",
                        "RESULT closed 4.0",
                        "RESULT own 7.0",
                        "RESULT zero 0.0",
                        "RESULT named 1.0",
                        "RESULT decoded 3.0",
                        "RESULT listed 1.0",
                        "RESULT referents 4.0",
                        "RESULT frame 200.0",
                        "RESULT scope 3.0",
                        "RESULT finalizer 3.0",
                        "RESULT done");
        assertThat(saved(run, Cure.LEAKS).count()).isGreaterThan(100);
        assertThat(run.last(Run.class).cures())
                .containsExactly("checkpoints", "buffers", "fragmentation", "leaks", "activations", "offload");
        assertThat(run.err()).containsOnlyOnce("with getManagedArrays, as at Hazards.java:");
    }

    @Test
    void freesNoOperandOfCompiledCode() throws Exception {
        assertThat(cured("leaks").optimised().run("Hazards.race").clean().results())
                .contains("RESULT race 12.0");
    }

    @Test
    void randomWorkGivesTheSameValues() throws Exception {
        assertSameValues(1, 2);
    }

    @Test
    @Tag("slow")
    void soItDoesFromFurtherSeeds() throws Exception {
        assertSameValues(3, 8);
    }

    private void assertSameValues(int firstSeed, int seeds) throws Exception {
        String[] range = {"-Dseed=" + firstSeed, "-Dseeds=" + seeds};
        // Each seed forces some 40 full collections, which take G1 twice as long.
        Outcome run = cured("all")
                .flags("-XX:+UseSerialGC")
                .flags(range)
                .run("RandomWork.run")
                .clean();

        assertThat(run.results())
                .hasSize(seeds + 1)
                .isEqualTo(bare().flags(range).run("RandomWork.run").succeeded().results());
        assertThat(saved(run, Cure.LEAKS).count()).isGreaterThan(100L * seeds);
    }

    @Test
    void keepsTheBufferOfANumberUntilItsBackward() throws Exception {
        assertThat(cured("buffers").run(GcBeforeBackward.class).clean().out()).contains("wrong_number_gc=0");
    }

    @Test
    void freesDjlsBuffersWithoutACollection() throws Exception {
        Outcome run = cured("buffers")
                .flags("-XX:MaxDirectMemorySize=8m", "-XX:+DisableExplicitGC")
                .run("Patients.churnsBuffers")
                .clean();

        assertThat(saved(run, Cure.BUFFERS).bytes()).isEqualTo(300 * MIB);
        assertThat(run.agentLines())
                .filteredOn(line -> line.contains("] cure=buffers"))
                .hasSize(1);
    }

    @Test
    void retriesInsideABackwardAndStillNamesTheLine() throws Exception {
        Jvm jvm = cured("leaks").onNullGpu(370).flags("-XX:+DisableExplicitGC");
        Outcome run = jvm.run("Patients.fullInBackward").clean();

        assertThat(run.all(Step.class))
                .anyMatch(step -> Outcome.device(step, "cuda:0").failures() > 0);
        assertThat(run.onlyStanding().sites()).first().isIn(Jvm.culprits("fullInBackward"));
        assertThat(jvm.report()).contains("cure=leaks has freed", "cure=buffers had nothing to do");
    }

    @ParameterizedTest
    @CsvSource({"droppedModels, 400", "droppedWrappers, 256"})
    void reclaimsWhatNoManagerWouldFree(String scenario, int mebibytes) throws Exception {
        assertDiesOf(
                "CUDA out of memory",
                bare().onNullGpu(mebibytes).flags("-Xmn512m").run("Patients." + scenario));

        Outcome run = cured("leaks")
                .onNullGpu(mebibytes)
                .flags("-Xmn512m")
                .run("Patients." + scenario)
                .clean();
        assertThat(saved(run, Cure.LEAKS).bytes()).isPositive();
    }

    @Test
    void retriesADirectBuffer() throws Exception {
        String limit = "-XX:MaxDirectMemorySize=18m";
        assertDiesOf("direct buffer memory", bare().flags(limit).run("Patients.droppedDirectBuffers"));

        Outcome run =
                cured("leaks").flags(limit).run("Patients.droppedDirectBuffers").clean();
        assertThat(saved(run, Cure.LEAKS).bytes()).isPositive();
    }

    @Test
    void addsExpandableSegmentsToTheUsersSettings() throws Exception {
        Outcome run = cured("fragmentation")
                .onNullGpu(2048)
                .env(Settings.CUDA_ALLOCATOR, "garbage_collection_threshold:0.9")
                .run("Fragmentation")
                .clean();

        assertThat(run.last(Run.class).configuration().cudaAllocator())
                .isEqualTo("garbage_collection_threshold:0.9,expandable_segments:True");
        assertThat(run.warnings()).isEmpty();
    }

    @Test
    @Tag("slow")
    void stillWarnsOfPagesThatExpandableSegmentsStrand() throws Exception {
        Outcome run = cured("fragmentation").onNullGpu(1024).run("Cudnn.pages").clean();

        assertThat(run.warnings()).contains("fragmentation");
    }

    @Test
    void backsOffFromTheRefusalsThatCudnnSwallows() throws Exception {
        Outcome run = cured("leaks").onNullGpu(1024).run("Cudnn.fallback").clean();

        // Three sweeps for one of the twenty, since the optimizer's state has come after the first refusal.
        assertThat(run.results()).contains("RESULT full collections 3");
        assertThat(Outcome.device(run.last(Step.class), "cuda:0").failures()).isBetween(21L, 25L);
    }

    @Test
    @Tag("slow")
    void leavesTheUsersChoiceOfSegments() throws Exception {
        Outcome run = cured("fragmentation")
                .onNullGpu(2048)
                .env(Settings.CUDA_ALLOCATOR, "expandable_segments:False")
                .run("Fragmentation");

        assertThat(run.status()).isOne();
        assertThat(run.err()).contains("cure=fragmentation leaves the CUDA allocator as it is");
    }

    @Test
    void hasGlibcGiveBackWhatItStrands() throws Exception {
        Outcome run = cured("fragmentation").run("Hosts.smallSurvivors").clean();

        assertThat(saved(run, Cure.FRAGMENTATION).bytes()).isGreaterThan(128 * MIB);
        assertThat(run.warnings()).isEmpty();
    }

    @Test
    void dropsTheGraphsOfValidationOnlyNearTheLimit() throws Exception {
        Outcome tight =
                cured("validation").onNullGpu(768).run("Patients.keepsScores").clean();

        assertThat(saved(tight, Cure.VALIDATION).sites()).isEqualTo(Jvm.culprits("keepsScores"));
        assertThat(tight.err()).contains("can change low bits");
        assertThat(cured("validation")
                        .onNullGpu(4096)
                        .run("Patients.keepsScores")
                        .clean()
                        .all(Cured.class))
                .isEmpty();
    }

    @Test
    void failsABackwardThatNeedsADroppedGraph() throws Exception {
        Outcome run = cured("validation").onNullGpu(768).run("Patients.usesScoresAfterAll");

        assertThat(run.status()).isOne();
        assertThat(run.err())
                .contains(
                        "This backward has wrong gradients",
                        Jvm.culprits("keepsScores").get(0));
    }

    @Test
    void writesTheSameBytesAsDjl() throws Exception {
        Outcome run = cured("checkpoints").run("Patients.savesEveryKind").clean();

        assertThat(run.results())
                .hasSize(13)
                .isEqualTo(bare().run("Patients.savesEveryKind").succeeded().results());
        assertThat(saved(run, Cure.CHECKPOINTS).bytes()).isGreaterThan(100 * MIB);
    }

    @Test
    void savesATensorThatIsLargerThanTheHeap() throws Exception {
        Outcome run = cured("checkpoints")
                .onNullGpu(1024)
                .flags("-Xmx64m")
                .run("Patients.savesLargeTensor")
                .clean();

        assertThat(run.last(CheckpointEnd.class).rssRise()).isLessThan(32 * MIB);
        assertThat(run.last(CheckpointEnd.class).copies()).isZero();
        assertThat(run.warnings()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSaveThatFailsLeavesTheGoodFile(boolean halts) throws Exception {
        assertThat(cured("checkpoints")
                        .flags("-Dhalt=" + halts)
                        .run("Patients.failsToSave")
                        .status())
                .isEqualTo(halts ? 137 : 1);

        assertThat(folder.resolve("net-0001.params")).hasSameBinaryContentAs(folder.resolve("good"));
        assertThat(folder.toFile().list((parent, name) -> name.endsWith("-tmp")))
                .hasSize(halts ? 1 : 0);
    }

    @Test
    void refusesWhatTheFormatCannotHold() throws Exception {
        assertThat(cured("checkpoints").run("Patients.savesTooMuch").clean().out())
                .contains(
                        "0 written. Headroom refuses to save 2.00 GiB as safetensors",
                        "0 written. Headroom refuses to save the tensor (2, 268435456) float32");
    }

    @Test
    void staysOffWithoutTheProbe() throws Exception {
        Outcome run = cured("all")
                .options("tmpdir=/proc")
                .run("Patients.churnsBuffers")
                .clean();

        assertThat(run.last(Run.class).cures()).isEmpty();
        assertThat(run.err())
                .contains(
                        "cure=checkpoints+buffers+fragmentation+leaks+activations+offload stays off: Headroom's native library");
    }

    @Test
    void attachOffersTheSafeOnesAndDetachLeavesTensorsWhole() throws Exception {

        try (Child child = bare().start(LongRun.class, 0, 20)) {
            child.awaitOutput("step 5\n");
            assertThat(Jvm.command(folder, "attach", child.pid(), "cure=leaks").err())
                    .contains("are safe in a run that is under way");
            Jvm.command(folder, "attach", child.pid(), "cure=all,trace=late.jsonl")
                    .succeeded();
            Path trace = folder.resolve("late.jsonl");
            Child.until("steps", () -> Outcome.of(trace).steps(Kind.TRAIN).size() > 10);
            Jvm.command(folder, "detach", child.pid()).succeeded();

            assertThat(Outcome.of(trace).clean().last(Run.class).cures())
                    .containsExactly("checkpoints", "buffers", "fragmentation");
            Files.createFile(folder.resolve("stop"));
            assertThat(child.await().succeeded().results())
                    .isEqualTo(Shared.withoutAgent(LongRun.class.getName() + " 100 0")
                            .results());
        }
    }
}
