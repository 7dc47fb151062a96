package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Rehearses the check for a real card over the stand-in driver. */
@Execution(ExecutionMode.SAME_THREAD) // Its tests install into the same folders.
class CardIT {
    private static final Path CHECK = Jvm.ROOT.resolve("src/test/card/run");

    @TempDir
    Path folder;

    @Test
    @Tag("versions")
    void everyCheckPassesWithPyTorch210AndDjl() throws Exception {
        Path pytorch = Installed.TOOLS.resolve("pytorch-2.10.0");
        if (!Files.exists(pytorch.resolve("lib/libtorch_cuda.so"))) {
            // Without NVIDIA's libraries, whose place the stand-in takes.
            Installed.fromCondaForge(
                    "create",
                    pytorch,
                    "python=3.13",
                    "mkl=2025.3",
                    "llvm-openmp",
                    "sleef=3.9",
                    "libprotobuf=6.33.5",
                    "libuv",
                    "numpy",
                    "sympy",
                    "typing_extensions");
            Installed.fromCondaForge(
                    "install",
                    pytorch,
                    "--no-deps",
                    "pytorch=2.10.0=cuda129_mkl_py313*_303",
                    "libtorch=2.10.0=cuda129_mkl*_303");
        }

        Outcome run = Child.run(
                        folder,
                        "env",
                        "NULLGPU_ALSO=" + pytorch.resolve("lib"),
                        "NULLGPU_TAKEN_MIB=100",
                        Jvm.NULL_GPU,
                        "env",
                        "PYTHON=" + pytorch.resolve("bin/python"),
                        "LD_PRELOAD=" + Jvm.partOfNullGpu(folder, "malloc-async.c", "libasync.so"),
                        CHECK)
                .succeeded();

        assertThat(run.out().lines().skip(2)).hasSize(27).allMatch(row -> row.contains(" | passed | "));
    }

    /** libtorch 2.7 has the last of the four methods in slot 35. */
    @ParameterizedTest
    @CsvSource({"13, 35, 0", "14, 36, 1"})
    void theSlotsAreHeldAgainstTheHeaders(int methodsBetween, int slot, int status) throws Exception {
        String other = "virtual void other(Id id = {0, 0}) { fail(\"virtual void text(); }\"); }\n";
        Files.writeString(
                Files.createDirectories(folder.resolve("c10/cuda")).resolve("CUDACachingAllocator.h"),
                """
                struct C10_API Allocator { virtual ~Allocator() = default; %s };
                class CUDAAllocator : public c10::Allocator {
                  // virtual void comment();
                  virtual void other() override;
                  void plain();
                  virtual bool initialized() = 0; %s
                  virtual c10::Stats getDeviceStats(int device) = 0; %s
                  virtual void resetPeakStats(int device) = 0; %s
                  virtual void attachAllocatorTraceTracker(Tracker tracker) = 0;
                };
                """.formatted(other.repeat(8), other.repeat(8), other, other.repeat(methodsBetween)));

        Outcome run =
                Child.run(folder, Installed.program("python3"), "-B", CHECK.resolveSibling("slots.py"), folder, 7);

        assertThat(run.out()).contains(slot + " in the headers of 2.7", "35 in `libtorch.cpp`");
        assertThat(run.status()).isEqualTo(status);
    }

    @Test
    void withNothingToCheckItSaysWhatItNeedsAndDoesNotPass() throws Exception {
        Child.run(folder, Installed.program("python3"), "-m", "venv", "--without-pip", "bare")
                .succeeded();

        Outcome run = Child.run(
                folder,
                "env",
                "-u",
                "PYTORCH_LIBRARY_PATH",
                "DJL_CACHE_DIR=" + folder,
                "PYTHON=" + folder.resolve("bare/bin/python"),
                CHECK);

        assertThat(run.status()).isEqualTo(2);
        assertThat(run.out()).contains("has no PyTorch", "DJL's CUDA libraries").doesNotContain("passed");
    }
}
