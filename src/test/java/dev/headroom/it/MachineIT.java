package dev.headroom.it;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.jar.asm.ClassWriter;
import net.bytebuddy.jar.asm.commons.ClassRemapper;
import net.bytebuddy.jar.asm.commons.SimpleRemapper;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** GPUs, allocators and versions of DJL that are not the usual ones. */
class MachineIT {
    @TempDir
    Path folder;

    private static DeviceMemory lastOfGpu(Outcome run) {
        return Outcome.device(run.last(Step.class), "cuda:0");
    }

    @Test
    void underMigTheSliceIsTheCapacity() throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(1024)
                .preloading("mig.c", "libnvidia-ml.so.1")
                .run("Gpus.slowSteps")
                .clean();

        assertThat(List.of(lastOfGpu(run).capacity(), lastOfGpu(run).outside())).containsExactly(GIB, 0L);
        assertThat(run.last(Notice.class).message()).contains("the whole card");
        assertThat(run.warnings()).isEmpty();
    }

    @Test
    void underMigARefusedTensorStillHasACause() throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(512)
                .preloading("mig.c", "libnvidia-ml.so.1")
                .run("Gpus.batchTooLarge")
                .clean();

        assertThat(run.last(Failure.class).message()).contains("NVML_SUCCESS");
        assertThat(run.finding("out-of-memory").cause()).isEqualTo("working-set");
    }

    @Test
    void cudaMallocAsyncIsReadOnlyFromTheApplicationsThreads() throws Exception {
        Jvm jvm = Jvm.in(folder)
                .onNullGpu(512)
                .preloading("malloc-async.c", "libasync.so")
                .env("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
                .flags("-Dleak=2");
        Outcome run = jvm.run("Gpus.leakUntilFull");

        assertThat(lastOfGpu(run).allocated()).isBetween(490 * MIB, 512 * MIB);
        assertThat(run.finding("out-of-memory").cause()).isEqualTo("leak");
        assertThat(run.err() + jvm.report()).doesNotContain("CUDA was called from", "expandable_segments");
    }

    @Test
    void withoutCachingTheFiguresAreEstimates() throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(512)
                .env("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")
                .run("Gpus.leakUntilFull");

        assertThat(run.last(Run.class).estimated()).isTrue();
        assertThat(run.warning("leak").sites()).first().isIn(Jvm.culprits("leakUntilFull"));
        assertThat(run.finding("out-of-memory").cause()).isEqualTo("leak");
    }

    @Test
    void anMpsClientsCapIsItsCapacity() throws Exception {
        Outcome run = Jvm.in(folder)
                .onNullGpu(2048)
                .env("NULLGPU_TAKEN_MIB", "1000")
                .env("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "1=1G,0=224MB")
                .run("Gpus.slowSteps")
                .clean();

        assertThat(List.of(lastOfGpu(run).capacity(), lastOfGpu(run).outside())).containsExactly(224 * MIB, 0L);
        assertThat(run.finding("low-headroom").fix()).contains("headroom.jar fit");
    }

    @Test
    @Tag("slow")
    void whatCudnnsBenchmarkTakesForANewShapeIsNoNeed() throws Exception {
        Outcome searching = Jvm.in(folder)
                .onNullGpu(1024)
                .flags("-Dai.djl.pytorch.cudnn_benchmark=true")
                .run("Gpus.search")
                .clean();

        assertThat(searching.warnings()).isEmpty();
        assertThat(searching.peak("cuda:0")).isBetween(MIB, 64 * MIB);
        assertThat(Jvm.in(folder).onNullGpu(1024).run("Gpus.search").clean().warnings())
                .contains("low-headroom");
    }

    @Test
    void findsAFailureBehindAScriptsLongTraceback() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(512);
        Outcome run = jvm.run("Failures.deepInAScript");

        assertThat(run.err().indexOf("CUDA out of memory") - run.err().indexOf("TorchScript interpreter"))
                .isGreaterThan(4000);
        assertThat(run.all(Failure.class)).hasSize(1);
        assertThat(jvm.report()).startsWith("The run does not fit: cuda:0").contains("working-set");
    }

    @Test
    void saysThatWhatIsReservedAfterACloseIsACache() throws Exception {
        Jvm cached = Jvm.in(folder).onNullGpu(1024);
        Jvm emptied = Jvm.in(folder).onNullGpu(1024);
        cached.run("Gpus.cacheAfterClose").clean();
        emptied.run("Gpus.cacheAfterClose fixed").clean();

        assertThat(cached.report()).contains("0 B allocated and 600 MiB reserved", "emptyCudaCache()");
        assertThat(emptied.report()).doesNotContain("emptyCudaCache()");
    }

    @Test
    void saysWhatIsLostWithEachHookThatIsMissing() throws Exception {
        String type = "ai/djl/nn/Parameter";
        ClassWriter renamed = new ClassWriter(0);
        new ClassReader(getClass().getResourceAsStream("/" + type + ".class").readAllBytes())
                .accept(
                        new ClassRemapper(
                                renamed,
                                new SimpleRemapper(
                                        type + ".load(Lai/djl/ndarray/NDManager;Ljava/io/DataInputStream;)V", "read")),
                        0);
        Path api = Files.copy(Jvm.djlJars(jar -> jar.startsWith("api-")).get(1), folder.resolve("api.jar"));
        try (FileSystem jar = FileSystems.newFileSystem(api)) {
            Files.write(jar.getPath(type + ".class"), renamed.toByteArray());
            Files.delete(jar.getPath("ai/djl/modality/nlp/EncoderDecoder.class"));
        }

        Outcome run = Jvm.in(folder)
                .classPath(Jvm.djlJars(jar -> !jar.startsWith("api-")))
                .alsoOnClassPath(List.of(api))
                .run("Steps.oddSizes")
                .succeeded();

        assertThat(run.all(Notice.class))
                .extracting(Notice::message)
                .containsExactlyInAnyOrder(
                        "this version of DJL has no Parameter.load to hook, so the agent does not see parameters that a load replaces",
                        "this version of DJL has no EncoderDecoder.forward to hook, so the agent does not see an EncoderDecoder's forward as one");
    }
}
