package dev.headroom.it;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Shared;
import dev.headroom.programs.ChildLoader;
import dev.headroom.programs.NoDjl;
import dev.headroom.programs.Scenario;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.loader.tools.Library;
import org.springframework.boot.loader.tools.LibraryScope;
import org.springframework.boot.loader.tools.Repackager;

class AnyJvmIT {
    @TempDir
    Path folder;

    @Test
    void aJvmWithoutDjlPrintsNothingAndLeavesNoFile() throws Exception {
        Outcome run = Jvm.in(folder)
                .withoutAgent()
                .flags("-Djava.io.tmpdir=" + folder)
                .env("JAVA_TOOL_OPTIONS", "-javaagent:" + Jvm.JAR)
                .run(NoDjl.class)
                .succeeded();

        assertThat(run.err()).hasLineCount(1).startsWith("Picked up JAVA_TOOL_OPTIONS");
        assertThat(run.out()).isEqualToIgnoringNewLines("RESULT hello");
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    @Tag("slow")
    void djlsForkedGpuCountNeedsTheAgentOnTheCommandLine() throws Exception {
        String fork = "-Dai.djl.util.cuda.fork=true";
        Outcome underToolOptions = Jvm.in(folder)
                .onNullGpu(1024)
                .flags(fork)
                .env("JAVA_TOOL_OPTIONS", "-Dany=thing")
                .run("Steps.easyTrain")
                .clean();
        Outcome onCommandLine = Jvm.in(folder)
                .onNullGpu(1024)
                .flags(fork)
                .run("Steps.easyTrain")
                .clean();

        assertThat(underToolOptions.last(Step.class).devices())
                .extracting(DeviceMemory::name)
                .containsExactly("cpu");
        assertThat(onCommandLine.last(Step.class).devices())
                .extracting(DeviceMemory::name)
                .contains("cuda:0");
    }

    @Test
    void theJarAloneDoesEverythingWithNoOptions() throws Exception {
        Path jar = Files.copy(Jvm.JAR, folder.resolve("renamed agent.jar"));
        Outcome run = Jvm.in(folder)
                .withoutAgent()
                .flags("-javaagent:" + jar, "-Djava.io.tmpdir=" + folder)
                .run("Steps.oddSizes")
                .succeeded();

        assertThat(folder.toFile().list())
                .hasSize(2)
                .anyMatch(name -> name.matches("headroom-\\d{8}-\\d{6}-\\d+\\.jsonl"));
        assertThat(run.err()).doesNotContain("estimates");
        assertThat(Child.run(folder, Jvm.JAVA, "-jar", jar, "report", ".", "--html", "page.html")
                        .succeeded()
                        .out())
                .startsWith("The run fits");
        assertThat(Child.run(folder, Jvm.JAVA, "-jar", jar, "--version")
                        .succeeded()
                        .out())
                .matches("Headroom \\d+\\.\\d+\\.\\d+\\R");
    }

    @Test
    void aBadOptionOrASecondAgentGetsOneLineAndTheApplicationRuns() throws Exception {
        Outcome run = Jvm.in(folder)
                .options("log-evry=3")
                .flagsAfterAgent("-javaagent:" + Jvm.JAR)
                .run("Steps.oddSizes")
                .clean();

        assertThat(run.err())
                .containsOnlyOnce("unknown option 'log-evry'; the options are")
                .containsOnlyOnce("is given twice")
                .containsOnlyOnce("summary of");
    }

    @Test
    void logsThroughSlf4jOnlyIfItHasAProvider() throws Exception {
        assertThat(Shared.onCpu("Steps.oddSizes").outcome().clean().err())
                .contains("INFO headroom - [headroom] step 1 train");
        assertThat(Jvm.in(folder)
                        .classPath(Jvm.djlJars(jar -> !jar.startsWith("slf4j-simple")))
                        .run("Steps.oddSizes")
                        .clean()
                        .err())
                .contains("\n[headroom] step 1 train");
    }

    @Test
    void onJava25NoWarningIsOfTheAgentsMaking() throws Exception {
        Outcome run = Jvm.in(folder)
                .java(Installed.java(25))
                .onNullGpu(1024)
                .flags("-Xverify:all")
                .run("Saves.hostCopies")
                .clean();

        assertThat(run.warnings()).containsExactly("checkpoint-spike");
        assertThat(jvmWarnings(run))
                .isEqualTo(jvmWarnings(Jvm.in(folder)
                        .java(Installed.java(25))
                        .onNullGpu(1024)
                        .withoutAgent()
                        .run("Gpus.withoutTrainer")));
    }

    private static List<String> jvmWarnings(Outcome run) {
        return run.err()
                .lines()
                .filter(line -> line.startsWith("WARNING") || line.contains("VM warning"))
                .toList();
    }

    @Test
    void aJvmThatIsTooOldGetsOneLineAndRuns() throws Exception {
        Path source = Files.writeString(
                folder.resolve("Old.java"),
                "class Old { public static void main(String[] a) { System.out.print(\"ran\"); } }");
        Outcome run = Child.run(folder, Installed.java(11), "-javaagent:" + Jvm.JAR, source)
                .succeeded();

        assertThat(run.err()).hasLineCount(1).contains("needs Java 17 or later");
        assertThat(run.out()).isEqualTo("ran");
    }

    @ParameterizedTest
    @ValueSource(strings = {"open", "strict"})
    void findsDjlInAChildLoader(String strictness) throws Exception {
        Outcome run = Jvm.in(folder)
                .classPath(List.of(Jvm.PROGRAMS))
                .run(ChildLoader.class, Jvm.DJL, 50, strictness)
                .clean();

        assertThat(run.steps(Kind.TRAIN)).hasSize(50);
        assertThat(run.results())
                .isEqualTo(Jvm.in(folder)
                        .withoutAgent()
                        .classPath(List.of(Jvm.PROGRAMS))
                        .run(ChildLoader.class, Jvm.DJL, 50, strictness)
                        .results());
    }

    @Test
    void findsDjlInASpringBootJar() throws Exception {
        Path jar = folder.resolve("app.jar");
        Child.run(folder, Jvm.JAVA.resolveSibling("jar"), "cf", jar, "-C", Jvm.PROGRAMS, "dev/headroom/programs")
                .succeeded();
        Repackager repackager = new Repackager(jar.toFile());
        repackager.setMainClass(Scenario.class.getName());
        repackager.repackage(libraries -> {
            for (Path library : Jvm.djlJars(name -> true).stream()
                    .filter(Files::isRegularFile)
                    .toList()) {
                libraries.library(new Library(library.toFile(), LibraryScope.COMPILE));
            }
        });

        assertThat(Jvm.in(folder)
                        .run("-jar", jar, "Leaks.unclosedManagers")
                        .clean()
                        .finding("leak")
                        .sites())
                .first()
                .isIn(Jvm.culprits("unclosedManagers"));
    }

    @Test
    void leavesTheApplicationItsOwnLibraries() throws Exception {
        List<Path> own = List.of(
                Jvm.NEIGHBOURS.resolve("byte-buddy-1.12.23.jar"),
                Jvm.NEIGHBOURS.resolve("javacpp-1.5.9.jar"),
                Jvm.NEIGHBOURS.resolve("jackson-core-2.13.5.jar"));
        Outcome run = Jvm.in(folder)
                .onNullGpu(1024)
                .alsoOnClassPath(own)
                .flags("-Dorg.bytedeco.javacpp.maxPhysicalBytes=1")
                .run("Neighbours.ownLibraries")
                .clean();

        assertThat(run.results())
                .containsExactly(
                        "RESULT byte-buddy-1.12.23.jar",
                        "RESULT javacpp-1.5.9.jar",
                        "RESULT jackson-core-2.13.5.jar",
                        "RESULT true",
                        "RESULT done");
        assertThat(run.last(Run.class).versions()).as("NVML has loaded").containsKey("driver");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("slow")
    void runsBesideTheOpenTelemetryAgent(boolean oursFirst) throws Exception {
        String other = "-javaagent:" + Jvm.NEIGHBOURS.resolve("opentelemetry-javaagent-2.26.1.jar");
        Jvm jvm = Jvm.in(folder)
                .flags(
                        "-Dotel.traces.exporter=none",
                        "-Dotel.metrics.exporter=none",
                        "-Dotel.logs.exporter=none",
                        "-Dotel.resource.providers.aws.enabled=false",
                        "-Dotel.resource.providers.gcp.enabled=false",
                        "-Dotel.resource.providers.azure.enabled=false");
        Outcome run = (oursFirst ? jvm.flagsAfterAgent(other) : jvm.flags(other))
                .run("Leaks.unclosedManagers")
                .clean();

        assertThat(run.finding("leak").sites()).first().isIn(Jvm.culprits("unclosedManagers"));
        assertThat(run.err()).contains("opentelemetry-javaagent - version").doesNotContain("ERROR");
    }

    @ParameterizedTest
    @CsvSource({"noexec, it is mounted noexec", "ro, Read-only file system"})
    void anUnusableTemporaryFolderGetsAMessageThatNamesAnOption(String mode, String reason) throws Exception {
        Outcome run = withTemporaryFolderMounted(mode).run("Steps.oddSizes").clean();

        assertThat(run.last(Notice.class).message()).contains(reason, "tmpdir=FOLDER");
        assertThat(run.last(Run.class).estimated()).isTrue();
    }

    @Test
    void thatOptionBringsBackTheExactFigures() throws Exception {
        Outcome run = withTemporaryFolderMounted("ro,noexec")
                .options("tmpdir=" + folder)
                .run("Steps.oddSizes")
                .clean();

        assertThat(run.last(Run.class).estimated()).isFalse();
    }

    private Jvm withTemporaryFolderMounted(String mode) throws Exception {
        Path unusable = Files.createDirectory(folder.resolve("tmp"));
        return Jvm.in(folder)
                .withTmpfs("-o " + mode + " none " + unusable)
                .flags("-Djava.io.tmpdir=" + unusable, "-Djna.tmpdir=" + folder);
    }

    /** What users of macOS and Windows get: no probe, and no /proc. */
    @Test
    void estimatesNeedNoProc() throws Exception {
        Path home = Jvm.JAVA.getParent().getParent();
        Outcome run = Jvm.in(folder)
                .withTmpfs("none /proc")
                .env("LD_LIBRARY_PATH", home.resolve("lib").toString())
                .options("tmpdir=/absent")
                .run("Leaks.unclosedManagers")
                .clean();

        assertThat(run.last(Run.class).estimated()).isTrue();
        assertThat(run.last(Step.class).host().limit()).isPositive();
        assertThat(run.finding("leak").sites()).first().isIn(Jvm.culprits("unclosedManagers"));
        assertThat(run.err()).containsOnlyOnce("Figures are estimates").contains("(estimates)");
    }

    @ParameterizedTest
    @CsvSource({
        "Leaks.gradientWrappers, handle-leak",
        "Graphs.workerThread, grad-in-validation",
        "Graphs.trainingMode, train-mode-validation",
        "Healthy.gan, ''"
    })
    @Tag("slow")
    void estimatesKeepTheRulesThatTheyCan(String scenario, String rule) throws Exception {
        Outcome run = Jvm.in(folder).options("tmpdir=/absent").run(scenario).clean();

        assertThat(run.all(Finding.class).stream().map(Finding::rule).distinct().collect(Collectors.joining()))
                .isEqualTo(rule);
    }

    @ParameterizedTest
    @CsvSource({"2.13.0, is not a version that this Headroom knows", "2.5.1, the loaded libtorch is not version 2.5.1"})
    void anUnknownLibtorchIsNeverCalled(String claimed, String reason) throws Exception {
        Path torch = Files.createDirectory(folder.resolve("torch"));
        for (File library : Jvm.nullGpu().resolve("torch").toFile().listFiles()) {
            Files.createSymbolicLink(torch.resolve(library.getName()), library.toPath());
        }
        Child.run(
                        folder,
                        "unzip",
                        "-qj",
                        Jvm.DJL.resolve("pytorch-jni-2.7.1-0.36.0.jar"),
                        "*/linux-x86_64/cu128/libdjl_torch.so",
                        "-d",
                        torch)
                .succeeded();

        Outcome run = Jvm.in(folder)
                .onNullGpu(1024)
                .under("env", "PYTORCH_VERSION=" + claimed, "PYTORCH_LIBRARY_PATH=" + torch)
                .run("Gpus.slowSteps")
                .clean();

        DeviceMemory gpu = Outcome.device(run.last(Step.class), "cuda:0");
        assertThat(run.err()).containsOnlyOnce(reason);
        assertThat(gpu.capacity()).as("from NVML").isEqualTo(GIB);
        assertThat(gpu.reserved()).isZero();
        assertThat(gpu.allocated()).isGreaterThanOrEqualTo(96 * MIB);
    }
}
