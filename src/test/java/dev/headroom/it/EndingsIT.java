package dev.headroom.it;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Run;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EndingsIT {
    @TempDir
    Path folder;

    private static void assertDied(Jvm jvm, String... report) {
        assertThat(jvm.report()).contains(report).doesNotContain("The run fits");
        assertThat(jvm.check().status()).isOne();
        assertThat(jvm.check().out()).startsWith("FAIL end: ");
    }

    @ParameterizedTest
    @ValueSource(ints = {17, 25})
    void namesAnUncaughtExceptionAndItsLineButNotItsMessage(int java) throws Exception {
        Jvm jvm = Jvm.in(folder).java(java == 17 ? Jvm.JAVA : Installed.java(java));
        Outcome run = jvm.run("Deaths.exception");

        assertThat(run.status()).isOne();
        assertThat(run.err()).contains("Exception in thread \"main\"", "the run died of an uncaught");
        assertDied(
                jvm,
                "The run died of an uncaught java.lang.IllegalStateException after step 5.",
                Jvm.culprits("exception").get(0));
        assertThat(jvm.trace()).content().doesNotContain("secret");
    }

    @Test
    void namesAnExitStatusAndItsLine() throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Dstatus=3");

        assertThat(jvm.run("Deaths.exit").status()).isEqualTo(3);
        assertDied(
                jvm,
                "The run exited with status 3 after step 5.",
                Jvm.culprits("exit").get(0));
    }

    @ParameterizedTest
    @ValueSource(strings = {"exit", "halt", "survivedException"})
    void aRunThatEndsWellFits(String scenario) throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Dstatus=0");
        jvm.run("Deaths." + scenario).clean();

        assertThat(jvm.report()).startsWith("The run fits");
        jvm.check().succeeded();
    }

    @ParameterizedTest
    @CsvSource({"lastThreadDies, 0", "handlerExits, 70"})
    @Tag("slow")
    void anotherThreadsExceptionIsADeathIfItEndsTheRun(String scenario, int status) throws Exception {
        Jvm jvm = Jvm.in(folder);

        assertThat(jvm.run("Deaths." + scenario).status()).isEqualTo(status);
        assertDied(jvm, "uncaught java.lang.ArithmeticException", "thread \"worker\"");
    }

    @Test
    void aTrainingThreadThatMainOutlivesIsToldOfButIsNoDeath() throws Exception {
        Jvm jvm = Jvm.in(folder);
        jvm.run("Deaths.trainingThreadDies").clean();

        assertThat(jvm.report())
                .startsWith(
                        "The JVM ended normally, with no warnings, but thread \"worker\", which ran the last train step, died");
        assertThat(jvm.check().succeeded().out()).contains("note: thread \"worker\"");
    }

    @ParameterizedTest
    @ValueSource(ints = {17, 25})
    void seesAnOutOfMemoryErrorThatTheApplicationCatches(int java) throws Exception {
        Jvm jvm = Jvm.in(folder)
                .java(java == 17 ? Jvm.JAVA : Installed.java(java))
                .flags("-Xmx64m");
        jvm.run("Deaths.caughtError");

        assertDied(jvm, "the heap ran out of memory after step 5, and it exited with status 1");
    }

    @Test
    @Tag("slow")
    void tellsMetaspaceFromTheHeap() throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-XX:MaxMetaspaceSize=40m");
        jvm.run("Failures.manyClasses");

        assertDied(jvm, "raise -XX:MaxMetaspaceSize");
        assertThat(jvm.report()).doesNotContain("-Xmx");
        Jvm.in(folder)
                .flags("-XX:MaxMetaspaceSize=200m")
                .run("Failures.manyClasses")
                .clean();
    }

    @Test
    void tellsARunningJobFromOneThatWasStopped() throws Exception {
        Jvm jvm = Jvm.in(folder);
        try (Child child = jvm.start("Deaths.untilTold")) {
            child.awaitOutput("waiting");
            Child.until(
                    "the steps",
                    () -> Files.exists(jvm.trace())
                            && jvm.report().startsWith("The run is still running, after step 5"));
            child.terminate();
        }

        assertDied(jvm, "The run was stopped by SIGTERM after step 5.");
    }

    @Test
    void aHealthyServerThatIsStoppedPasses() throws Exception {
        Jvm jvm = Jvm.in(folder);
        try (Child child = jvm.start("Deaths.idleServer")) {
            assertThat(child.awaitOutput("waiting").terminate().err())
                    .contains("no warnings", "the run was stopped by SIGTERM");
        }

        assertThat(jvm.report()).startsWith("The run was stopped by SIGTERM after eval step 1, with no warnings.");
        jvm.check().succeeded();
    }

    @Test
    void namesTheHeapAndMoreOfItHelps() throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Xmx64m");
        jvm.run("Deaths.largeArray");

        assertDied(
                jvm,
                "the heap ran out of memory after step 5",
                "OutOfMemoryError",
                Jvm.culprits("largeArray").get(0),
                "raise -Xmx");
        Jvm.in(folder).flags("-Xmx256m").run("Deaths.largeArray").clean();
    }

    @Test
    void needsNoHeapToRecordThatItRanOut() throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Xmx48m", "-XX:+UseSerialGC");
        jvm.run("Deaths.fullHeap");

        assertDied(jvm, "died of an uncaught java.lang.OutOfMemoryError", "-Xmx");
    }

    @ParameterizedTest
    @ValueSource(strings = {"Exit", "Crash"})
    @Tag("slow")
    void blamesTheHeapWhereAFlagEndsTheJvmAtOnce(String how) throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Xmx128m", "-XX:+" + how + "OnOutOfMemoryError", "-XX:-CreateCoredumpOnCrash");
        jvm.run("Deaths.fillingHeap");

        assertDied(jvm, "the heap's limit of 128 MiB", "-Xmx");
    }

    @Test
    void aKillBeforeTheFirstStepHasTheLastFigures() throws Exception {
        Jvm jvm = Jvm.in(folder).flags("-Xmx1g");
        try (Child child = jvm.start("Deaths.loadingHeap")) {
            child.awaitOutput("loaded");
            Child.until("a pulse", () -> Outcome.of(jvm.trace()).tally().host().heap() > 290 * MIB);
            child.kill();
        }

        assertDied(jvm, "The run ended before its first step", "The cause is unknown");
        assertThat(jvm.report())
                .containsPattern("[23]\\d\\d MiB of heap in use")
                .containsPattern("[23]\\d\\d MiB  heap");
    }

    @Test
    void findsTheCrashLogWhereTheFlagPutsIt() throws Exception {
        Path logs = Files.createDirectory(folder.resolve("logs"));
        Jvm jvm = Jvm.in(folder)
                .flags("-XX:-CreateCoredumpOnCrash", "-XX:ErrorFile=logs/crash-%p.txt")
                .env("TZ", "Asia/Kathmandu");
        long pid = jvm.run("Hosts.nativeCrash").last(Run.class).pid();

        assertDied(
                jvm,
                "The run crashed with SIGSEGV",
                "after step 5",
                logs.resolve("crash-" + pid + ".txt").toString());
    }

    @Test
    void aTraceThatCannotGrowSaysSoAndHowTheRunEnded() throws Exception {
        Jvm jvm = Jvm.in(folder);
        try (Child child = jvm.start("Deaths.untilTold")) {
            child.awaitOutput("waiting");
            Child.run(folder, "prlimit", "--pid", child.pid(), "--fsize=65536").succeeded();
            Files.createFile(folder.resolve("go"));
            assertThat(child.await().succeeded().err()).containsOnlyOnce("cannot write the trace");
        }

        assertDied(jvm, "The trace is incomplete", "File too large", "The run itself ended normally");
        assertThat(jvm.report()).doesNotContain("killed");
    }
}
