package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Fixes that depend on what the program does next, or on what is set. Each is followed to the letter. */
class FixesIT {
    private static final String SETTINGS = "PYTORCH_CUDA_ALLOC_CONF";
    private static final String NO_FORCED_COLLECTION = "-XX:+DisableExplicitGC";

    @TempDir
    Path folder;

    private static String found(String pattern, Finding finding) {
        return Pattern.compile(pattern)
                .matcher(finding.fix())
                .results()
                .findFirst()
                .orElseThrow(() -> new AssertionError(finding.fix()))
                .group();
    }

    private static void assertQuiet(Outcome run) {
        assertThat(run.clean().all(Finding.class)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
      hiddenState        | close the old one as you replace it | batch
      previousFrame      | if no later step uses it            | NDScope
      updateByHand       | close each result once                    | NDScope
      centredRequests    | result.attach(ctx.getNDManager())   | batch
      """)
    void anArrayThatIsUsedAgainIsNotClosedWithItsStep(String scenario, String fix, String harmful) throws Exception {
        Finding leak = Jvm.in(folder).run("Carried." + scenario).clean().warning("leak");

        assertThat(leak.sites()).first().isIn(Jvm.culprits(scenario));
        assertThat(leak.fix()).contains(fix).doesNotContain(harmful);
        assertQuiet(Jvm.in(folder).run("Carried." + scenario + " fixed"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
      movingAverage      | close the old one as you replace it | NDScope
      window             | as you drop or replace it, and no sooner      | batch
      trainersOfOneModel | initialise or load the model first  | batch
      """)
    @Tag("slow")
    void norAreOthersLikeThem(String scenario, String fix, String harmful) throws Exception {
        anArrayThatIsUsedAgainIsNotClosedWithItsStep(scenario, fix, harmful);
    }

    @Test
    @Tag("slow")
    void noScopeGoesAroundACallThatReturnsItsCopy() throws Exception {
        Finding leak = Jvm.in(folder)
                .onNullGpu(512)
                .run("Carried.splitOnEachStep")
                .clean()
                .warning("leak");

        assertThat(leak.sites()).first().isIn(Jvm.culprits("splitOnEachStep"));
        assertThat(leak.fix()).contains("move the tensor once").doesNotContain("NDScope");
        assertQuiet(Jvm.in(folder).onNullGpu(512).run("Carried.splitOnEachStep fixed"));
    }

    @ParameterizedTest
    @CsvSource({
        "unboundedQueue, put a bound on",
        "regrownArray, put a bound on its size",
        "javaObjects, put a bound on the collection"
    })
    @Tag("slow")
    void aBoundEndsWhatIsKept(String scenario, String fix) throws Exception {
        assertThat(Jvm.in(folder)
                        .flags("-Xmx128m")
                        .run("Kept." + scenario)
                        .clean()
                        .finding("leak")
                        .fix())
                .contains(fix);
        assertQuiet(Jvm.in(folder).flags("-Xmx128m").run("Kept." + scenario + " fixed"));
    }

    @Test
    @Tag("slow")
    void directBuffersAreCappedOnlyWithTheCollectionsThatThisNeeds() throws Exception {
        Finding garbage = Jvm.in(folder)
                .flags("-Xmn256m", NO_FORCED_COLLECTION)
                .run("Hosts.bufferPerFrame")
                .clean()
                .finding("direct-buffer-garbage");
        String cap = found("-XX:MaxDirectMemorySize=\\w+", garbage);
        Finding failure = Jvm.in(folder)
                .flags("-Xmn256m", NO_FORCED_COLLECTION, cap)
                .run("Hosts.bufferPerFrame")
                .finding("out-of-memory");

        assertThat(found("-XX:\\+Explicit\\w+", failure)).isEqualTo(found("-XX:\\+Explicit\\w+", garbage));
        assertQuiet(Jvm.in(folder)
                .flags("-Xmn256m", found("-XX:\\+Explicit\\w+", garbage), cap)
                .run("Hosts.bufferPerFrame"));
    }

    @Test
    @Tag("slow")
    void expandableSegmentsJoinTheOtherSettings() throws Exception {
        String others = "roundup_power2_divisions:[1:4,2:4]";
        Finding warning = Jvm.in(folder)
                .onNullGpu(1024)
                .env(SETTINGS, "expandable_segments:False," + others)
                .run("Gpus.pinnedSegment")
                .finding("fragmentation");
        String value = found("(?<=').*(?=')", warning);

        assertThat(value).isEqualTo(others + ",expandable_segments:True");
        assertQuiet(Jvm.in(folder).onNullGpu(1024).env(SETTINGS, value).run("Gpus.pinnedSegment"));
    }

    @Test
    @Tag("slow")
    void expandableSegmentsStrandPagesUnlessWhatStaysIsMadeFirst() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(1024).env(SETTINGS, "expandable_segments:True");
        Outcome run = jvm.run("Gpus.pinnedPages");

        assertThat(run.warnings()).containsExactly("fragmentation", "out-of-memory");
        assertThat(run.finding("fragmentation").sites()).first().isIn(Jvm.culprits("pinnedPages"));
        assertThat(jvm.report()).contains("create long-lived tensors before").doesNotContain("start the JVM with");
        assertQuiet(Jvm.in(folder)
                .onNullGpu(1024)
                .env(SETTINGS, "expandable_segments:True")
                .run("Gpus.pinnedPages fixed"));
    }

    @Test
    void paddingEndsTheFlushes() throws Exception {
        assertQuiet(Jvm.in(folder).onNullGpu(2048).run("Gpus.growingBatches fixed"));
    }

    @Test
    @Tag("slow")
    void gradModeIsTurnedOffOnAPlatformThread() throws Exception {
        Outcome run = Jvm.in(folder)
                .java(Installed.java(25))
                .run("Graphs.virtualThread")
                .clean();

        assertThat(run.warning("grad-in-validation").fix()).startsWith("run the forwards on a platform thread");
        assertThat(run.warning("grad-in-validation").detail())
                .contains("virtual thread")
                .doesNotContain("\"\"");
        assertQuiet(Jvm.in(folder).java(Installed.java(25)).run("Graphs.virtualThread fixed"));
    }

    @Test
    void anOutlierIsTruncatedToWhatFitted() throws Exception {
        Outcome run = Jvm.in(folder).onNullGpu(512).run("Failures.longText");
        Finding failure = run.finding("out-of-memory");

        assertThat(run.steps(Kind.TRAIN).get(2).inputs()).containsExactly(List.of(32L, 103L, 16L));
        assertThat(failure.message()).contains("(32, 4000, 16) is an outlier, 35 times as large");
        assertThat(failure.sites()).first().isIn(Jvm.culprits("longText"));
        assertQuiet(Jvm.in(folder)
                .onNullGpu(512)
                .flags("-Dlongest=" + found("(?<=axis 1 of the input to )\\d+", failure))
                .run("Failures.longText"));
    }

    @Test
    @Tag("slow")
    void anInputThatGrewOnTwoAxesIsCutToABatchThatFits() throws Exception {
        Finding failure =
                Jvm.in(folder).onNullGpu(512).run("Failures.largeLastBatch").finding("out-of-memory");

        Jvm.in(folder)
                .onNullGpu(512)
                .flags("-Dbatch=" + found("(?<=at most )\\d+", failure))
                .run("Failures.largeLastBatch")
                .clean();
    }

    @Test
    @Tag("slow")
    void javaCppsOwnLimitCountsTheWholeProcess() throws Exception {
        List<Path> javaCpp = List.of(
                Jvm.NEIGHBOURS.resolve("javacpp-1.5.9.jar"), Jvm.NEIGHBOURS.resolve("javacpp-1.5.9-linux-x86_64.jar"));
        String limit = "-Dorg.bytedeco.javacpp.maxPhysicalBytes";
        Finding failure = Jvm.in(folder)
                .alsoOnClassPath(javaCpp)
                .flags(limit + "=50m")
                .run("Neighbours.javaCppPointer")
                .finding("out-of-memory");

        assertThat(failure.fix()).contains("raise " + limit);
        assertQuiet(Jvm.in(folder).alsoOnClassPath(javaCpp).flags(limit + "=2g").run("Neighbours.javaCppPointer"));
    }

    @Test
    @Tag("slow")
    void aLoadersQueueIsNoLeakUnlessItIsAbandoned() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(512);

        Outcome deep = jvm.run("Failures.deepPrefetch");
        assertThat(deep.warnings()).doesNotContain("leak");
        assertThat(jvm.report())
                .containsPattern(
                        "Why: the out-of-memory finding(?s:.*)working-set: .* batches that the data loader has prefetched")
                .contains(
                        "fix: lower the dataset's optPrefetchNumber",
                        "Why: the out-of-memory finding at "
                                + Jvm.culprits("deepPrefetch").get(0));
        Outcome shallow = Jvm.in(folder).onNullGpu(512).run("Failures.deepPrefetch fixed");
        assertQuiet(shallow);
        assertThat(deep.finding("out-of-memory").remedies().get(0).saves())
                .isCloseTo(deep.peak("cuda:0") - shallow.peak("cuda:0"), withinPercentage(10));
        assertThat(Jvm.in(folder)
                        .onNullGpu(512)
                        .run("Failures.abandonedLoaders")
                        .clean()
                        .warnings())
                .containsExactly("leak");
    }

    @Test
    void eachRefusalHasItsCause() throws Exception {
        Outcome run = Jvm.in(folder).flags("-Xmx64m").run("Failures.refusals");

        assertThat(run.all(Finding.class).stream()
                        .filter(finding -> finding.rule().equals("out-of-memory"))
                        .map(Finding::cause)
                        .distinct())
                .containsExactly("array-length", "threads", "working-set", "direct-buffers");
        Outcome fixed = Jvm.in(folder).flags("-Xmx64m").run("Failures.refusals fixed");
        assertQuiet(fixed);
        assertThat(fixed.err()).doesNotContain("Exception in thread");
    }

    @Test
    @Tag("slow")
    void whatAScriptKeepsEndsWithItsState() throws Exception {
        assertThat(Jvm.in(folder)
                        .run("Hidden.scriptState")
                        .clean()
                        .finding("leak")
                        .fix())
                .contains("state that a TorchScript module");
        assertQuiet(Jvm.in(folder).run("Hidden.scriptState fixed"));
    }
}
