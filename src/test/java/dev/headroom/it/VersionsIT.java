package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.probe.CudaTableCheck;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("versions")
@Execution(ExecutionMode.SAME_THREAD) // Its tests install into the same folders.
class VersionsIT {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "0.28.0, 2.2.2, cpu, false",
        "0.29.0, 2.3.1, cpu, true",
        "0.29.0, 2.3.1, cpu-precxx11, true",
        "0.30.0, 2.4.0, cpu, true",
        "0.32.0, 2.5.1, cpu, true",
        "0.33.0, 2.5.1, cpu, true",
        "0.34.0, 2.7.1, cpu, true",
        "0.35.1, 2.7.1, cpu, true"
    })
    void djl(String djl, String libtorch, String flavor, boolean exact) throws Exception {
        List<Path> classPath = new ArrayList<>(Jvm.djlJars(jar -> !jar.matches("(api|model-zoo|pytorch)-.*")));
        for (String jar : List.of(
                "ai.djl:api:" + djl,
                "ai.djl.pytorch:pytorch-engine:" + djl,
                "ai.djl.pytorch:pytorch-jni:" + libtorch + "-" + djl,
                "ai.djl.pytorch:pytorch-native-" + flavor + ":" + libtorch + ":linux-x86_64")) {
            classPath.add(Installed.jar(jar));
        }
        check(
                () -> Jvm.in(folder)
                        .classPath(classPath)
                        .flags("-Xverify:all")
                        .env("PYTORCH_PRECXX11", Boolean.toString(flavor.endsWith("precxx11"))),
                djl,
                libtorch,
                flavor,
                exact);
    }

    /** With the JNI library of 0.36.0, which lacks only {@code NDArray.roll}. */
    @Test
    void djl40() throws Exception {
        Child.run(
                        folder,
                        "unzip",
                        "-qj",
                        Installed.jar("ai.djl.pytorch:pytorch-native-cpu:2.7.1:linux-x86_64"),
                        "*.so*",
                        "-d",
                        "lib")
                .succeeded();
        Child.run(
                        folder,
                        "unzip",
                        "-qj",
                        Installed.jar("ai.djl.pytorch:pytorch-jni:2.7.1-0.36.0"),
                        "*/linux-x86_64/cpu/*.so")
                .succeeded();
        Files.move(folder.resolve("libdjl_torch.so"), folder.resolve("lib/0.40.0-libdjl_torch.so"));
        List<Path> classPath = new ArrayList<>(Jvm.djlJars(jar -> !jar.matches("(api|model-zoo|pytorch)-.*")));
        classPath.addAll(
                List.of(Installed.jar("ai.djl:api:0.40.0"), Installed.jar("ai.djl.pytorch:pytorch-engine:0.40.0")));

        check(
                () -> Jvm.in(folder)
                        .classPath(classPath)
                        .flags("-Xverify:all")
                        .env("PYTORCH_LIBRARY_PATH", folder.resolve("lib").toString())
                        .env("PYTORCH_VERSION", "2.7.1")
                        .env("PYTORCH_FLAVOR", "cpu"),
                "0.40.0",
                "2.7.1",
                "cpu",
                true);
    }

    private static void check(Supplier<Jvm> jvm, String djl, String libtorch, String flavor, boolean exact)
            throws Exception {

        Outcome sizes = jvm.get().run("Steps.oddSizes").clean();
        List<Long> allocated = sizes.steps(Kind.TRAIN).stream()
                .map(step -> step.devices().get(0).allocated())
                .toList();
        assertThat(sizes.last(Run.class).versions())
                .containsEntry("djl", djl)
                .containsEntry("libtorch", libtorch)
                .containsEntry("flavor", flavor);
        assertThat(sizes.last(Run.class).estimated()).isEqualTo(!exact);
        assertThat(allocated.get(4) - allocated.get(2)).isEqualTo(1_000_003 + 70_001);

        assertThat(jvm.get()
                        .run("Leaks.unclosedBatches")
                        .clean()
                        .finding("leak")
                        .sites())
                .first()
                .isIn(Jvm.culprits("unclosedBatches"));
        assertThat(jvm.get()
                        .run("Graphs.workerThread")
                        .clean()
                        .finding("grad-in-validation")
                        .isWarning())
                .isEqualTo(exact);
        assertThat(jvm.get().run("Steps.torchScript").clean().all(Checkpoint.class))
                .hasSize(2);
        Outcome cured = jvm.get()
                .options("cure=all,host-limit=1m")
                .run("RandomWork.run+RandomNetworks.run")
                .succeeded();
        assertThat(cured.last(Run.class).cures()).as(cured.err()).hasSize(exact ? 6 : 0);
        assertThat(cured.results())
                .isEqualTo(jvm.get()
                        .withoutAgent()
                        .run("RandomWork.run+RandomNetworks.run")
                        .succeeded()
                        .results());
    }

    /** conda-forge's CUDA builds, half a gigabyte each, over the stand-in driver. */
    @ParameterizedTest
    @ValueSource(strings = {"2.3.1", "2.4.1", "2.5.1", "2.6.0"})
    void cudaTable(String version) throws Exception {
        Path libtorch = Installed.TOOLS.resolve("libtorch-" + version);
        if (!Files.exists(libtorch)) {
            Installed.fromCondaForge("create", libtorch, "--no-deps", "libtorch=" + version + "=cuda12*");
        }

        Outcome run = Jvm.in(folder)
                .onNullGpu(1024)
                .withoutAgent()
                .alsoOnClassPath(List.of(Jvm.ROOT.resolve("target/classes")))
                .run(CudaTableCheck.class, version, libtorch.resolve("lib"))
                .succeeded();

        // Allocated, peak, reserved and stranded MiB, retries and failures. Each reading has the peak since the last.
        assertThat(run.results())
                .containsExactly(
                        "RESULT before init false",
                        "RESULT [3, 8, 20, 17, 0, 0]",
                        "RESULT [3, 3, 20, 17, 0, 0]",
                        "RESULT [3, 5, -5]");
    }
}
