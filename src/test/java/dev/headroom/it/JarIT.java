package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JarIT {
    @TempDir
    Path folder;

    private static List<String> entries() throws IOException {
        try (JarFile jar = new JarFile(Jvm.JAR.toFile())) {
            return jar.stream()
                    .filter(entry -> !entry.isDirectory())
                    .map(JarEntry::getName)
                    .toList();
        }
    }

    @Test
    void showsTheApplicationOnlyItsLauncherAndBundlesNoDjl() throws IOException {
        assertThat(entries())
                .filteredOn(name -> !name.startsWith("private/"))
                .containsExactlyInAnyOrder(
                        "META-INF/MANIFEST.MF",
                        "META-INF/LICENSE",
                        "META-INF/NOTICE",
                        "dev/headroom/Launcher.class",
                        "dev/headroom/Launcher$PrivateLoader.class");
        assertThat(entries()).noneMatch(name -> name.contains("ai/djl") || name.contains("org/slf4j"));
        assertThat(Files.size(Jvm.JAR)).isLessThanOrEqualTo(12_000_000);
    }

    @ParameterizedTest
    @ValueSource(strings = {"x86_64", "aarch64"})
    void theProbeNeedsOnlyOldSystemLibraries(String architecture) throws Exception {
        Installed.program(architecture + "-linux-gnu-g++");
        Child.run(folder, "unzip", "-qj", Jvm.JAR, "*/linux-" + architecture + "/libheadroom.so")
                .succeeded();

        assertThat(Pattern.compile("Name: (\\S+)")
                        .matcher(Child.run(folder, "readelf", "-V", "libheadroom.so")
                                .succeeded()
                                .out())
                        .results()
                        .map(match -> match.group(1)))
                .isNotEmpty()
                .isSubsetOf(
                        "GLIBC_2.2.5", "GLIBC_2.3", "GLIBC_2.17", "GLIBCXX_3.4", "CXXABI_1.3", "GCC_3.0", "GCC_3.3.1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"address,undefined", "thread"})
    void theProbesOwnTestsPassUnderTheSanitizer(String sanitizer) throws Exception {
        Path sources = Jvm.ROOT.resolve("agent/src/main/cpp");
        Child.run(
                        folder,
                        "g++",
                        "-std=c++17",
                        "-O1",
                        "-g",
                        "-Wall",
                        "-Wextra",
                        "-Werror",
                        "-pthread",
                        "-fsanitize=" + sanitizer,
                        "-fno-sanitize-recover=all",
                        "-I" + sources,
                        Jvm.ROOT.resolve("src/test/cpp/probe_test.cpp"),
                        sources.resolve("block_table.cpp"),
                        sources.resolve("cpu_counter.cpp"),
                        sources.resolve("event_log.cpp"),
                        Jvm.ROOT.resolve("src/test/cpp/offload_test.cpp"),
                        sources.resolve("gpu_copy.cpp"),
                        sources.resolve("offload.cpp"),
                        sources.resolve("offload_file.cpp"),
                        sources.resolve("loans.cpp"),
                        sources.resolve("reclaim.cpp"),
                        "-o",
                        "probe_test")
                .succeeded();

        // The sanitizers of GCC 12 fail at random under the address randomisation of newer kernels.
        assertThat(Child.run(folder, "setarch", "-R", "./probe_test")
                        .succeeded()
                        .results())
                .containsExactly("RESULT passed");
    }
}
