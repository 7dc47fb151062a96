package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Finding;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A finding's lines are those that its reader can open. */
class LinesIT {
    @TempDir
    Path folder;

    @Test
    void aHelperComesWithTheCallerThatLeaksAndTheLogSaysWarnOnceALine() throws Exception {
        Jvm jvm = Jvm.in(folder);
        Outcome run = jvm.run("Leaks.throughAHelper").clean();

        assertThat(run.warning("leak").stack())
                .hasSizeGreaterThan(1)
                .element(1)
                .isEqualTo(
                        "Leaks.throughAHelper(" + Jvm.culprits("throughAHelper").get(0) + ")");
        assertThat(run.err())
                .contains(
                        "Headroom: memory keeps growing", "\n[headroom] WARN leak: ", "called by Leaks.throughAHelper(")
                .doesNotContainPattern("WARN.*WARN");
        assertThat(jvm.report())
                .containsOnlyOnce("grows by")
                .containsOnlyOnce("newSubManager")
                .doesNotContainPattern("\\b(tick|census|unnamed)");
    }

    @Test
    void aNotebooksLinesCountFromTheStartOfTheirMethod() throws Exception {
        Files.writeString(folder.resolve("notebook.jsh"), """
            import ai.djl.ndarray.*;
            import ai.djl.ndarray.types.Shape;
            NDManager manager = NDManager.newBaseManager();
            void train() {
                int rows = 1024;
                manager.ones(new Shape(rows, 4096));
            }
            class Loop {
                void run() {
                    train();
                }
            }
            for (int i = 0; i < 16; i++) {
                new Loop().run();
            }
            /exit
            """);

        Child.run(
                        folder,
                        Jvm.JAVA.resolveSibling("jshell"),
                        "-J" + Jvm.QUICK_COMPILER,
                        "-R" + Jvm.QUICK_COMPILER,
                        "-J-Djava.util.prefs.userRoot=.",
                        "-R-javaagent:" + Jvm.JAR + "=trace=notebook.jsonl",
                        "--class-path",
                        Jvm.djlJars(jar -> true).stream().map(Path::toString).collect(Collectors.joining(":")),
                        "notebook.jsh")
                .succeeded();

        Finding leak = Outcome.of(folder.resolve("notebook.jsonl")).finding("leak");
        assertThat(leak.sites()).containsExactly("line 3 of train()");
        assertThat(leak.stack())
                .containsExactly("line 3 of train()", "line 3 of class Loop in run()", "line 2 of a snippet in JShell");
    }

    @Test
    @Tag("slow")
    void kotlinsInlineFunctionsHaveTheirOwnLines() throws Exception {
        Files.writeString(folder.resolve("Fill.kt"), """
            inline fun fill(manager: ai.djl.ndarray.NDManager) {
                manager.ones(ai.djl.ndarray.types.Shape(1024, 4096))
            }""");
        Files.writeString(folder.resolve("Train.kt"), """
            fun main() {
                val manager = ai.djl.ndarray.NDManager.newBaseManager()
                repeat(16) {
                    fill(manager)
                }
            }""");
        List<Path> kotlin;
        try (Stream<Path> files = Files.walk(Installed.tool("gradle/share"))) {
            kotlin = files.filter(jar -> jar.getParent().endsWith("lib")
                            && jar.getFileName().toString().matches("(kotlin|annotations).*"))
                    .toList();
        }
        String classPath = Stream.concat(kotlin.stream(), Jvm.djlJars(jar -> jar.startsWith("api-")).stream())
                .map(Path::toString)
                .collect(Collectors.joining(":"));
        Child.run(
                        folder,
                        Jvm.JAVA,
                        Jvm.QUICK_COMPILER,
                        "-cp",
                        classPath,
                        "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler",
                        "-no-stdlib",
                        "-no-reflect",
                        "-cp",
                        classPath,
                        "-d",
                        "classes",
                        "Fill.kt",
                        "Train.kt")
                .succeeded();

        Child.run(
                        folder,
                        Jvm.JAVA,
                        "-javaagent:" + Jvm.JAR + "=trace=kotlin.jsonl",
                        "-cp",
                        "classes:" + classPath + ":" + Jvm.DJL + "/*",
                        "TrainKt")
                .succeeded();

        assertThat(Outcome.of(folder.resolve("kotlin.jsonl")).finding("leak").stack())
                .startsWith("an inline function(Fill.kt:2)", "TrainKt.main(Train.kt:4)");
    }

    @Test
    void aSnapshotOfAnIdleJvmHasTheLargestGroupsWithTheirShapes() throws Exception {
        try (Child child =
                Jvm.in(folder).withoutAgent().start("Leaks.thenIdles").awaitOutput("idle")) {
            assertThat(Jvm.command(folder, "snapshot", child.pid()).succeeded().out())
                    .containsSubsequence(
                            "50.0 MiB in 800 arrays of 64.0 KiB, such as (128, 128) float32",
                            "4.0 MiB in 1 array, (1024, 1024) float32")
                    .doesNotContain("unnamed");
        }
    }
}
