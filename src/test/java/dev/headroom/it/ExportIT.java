package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.harness.Shared;
import dev.headroom.trace.Allocations;
import dev.headroom.trace.Kind;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each format goes to its real reader. */
class ExportIT {
    private static final Path READERS = Jvm.ROOT.resolve("src/test/resources");

    @TempDir
    Path folder;

    private Path export(Path trace, String format) throws Exception {
        Path file = folder.resolve("export." + format);
        Jvm.command(folder, "export", trace, "--format", format, "-o", file).succeeded();
        return file;
    }

    @Test
    void devToolsNestsThePhasesInTheirSteps() throws Exception {
        Path engine = Installed.tool("node_modules/@paulirish/trace_engine");
        Shared run = Shared.onCpu("Graphs.openCollector");
        run.outcome().clean();
        Path file = export(run.trace(), "perfetto");

        List<String> slices = Child.run(
                        folder, Installed.program("node"), READERS.resolve("read-perfetto.mjs"), engine, file)
                .succeeded()
                .out()
                .lines()
                .toList();
        assertThat(Collections.frequency(slices, "main: train step [forward,backward,update]"))
                .as("%s", slices)
                .isEqualTo(5);
        assertThat(Collections.frequency(slices, "main: eval step [validate]")).isEqualTo(20);
        assertThat(slices).contains("findings: WARN grad-in-validation []");
        assertThat(Files.readString(file))
                .startsWith("[{\"name\":\"process_name\"")
                .contains("{\"name\":\"cpu\",\"cat\":\"headroom\",\"ph\":\"C\"");
    }

    @Test
    void pyTorchReadsAChosenWindowOfGpuAllocations() throws Exception {
        Jvm jvm = Jvm.in(folder).onNullGpu(1024).options("allocations=3-4");
        Outcome run = jvm.run("Gpus.withoutTrainer").clean();

        List<Long> sizes = run.all(Allocations.class).stream()
                .flatMap(part -> part.events().stream())
                .map(Allocations.Allocation::bytes)
                .toList();
        assertThat(sizes)
                .as("the batches of steps 3 and 4")
                .contains(300 * 1024L, 400 * 1024L)
                .doesNotContain(100 * 1024L, 500 * 1024L);
        assertThat(readWithPyTorch(jvm))
                .contains("Device 0", "free completed for", "Steps.java", "Steps.withoutTrainer");
    }

    @Test
    @Tag("slow")
    void pyTorchReadsTheWindowThatASuspicionOpened() throws Exception {
        Jvm jvm = Jvm.in(folder);
        jvm.run("Leaks.inputOnModelManager").clean();

        assertThat(readWithPyTorch(jvm))
                .contains(Jvm.culprits("inputOnModelManager").get(0));
    }

    private String readWithPyTorch(Jvm jvm) throws Exception {
        Path reader = Installed.tool("pytorch/lib/python3.12/site-packages/torch/cuda/_memory_viz.py");
        return Child.run(
                        folder,
                        Installed.program("python3"),
                        READERS.resolve("read-memory-viz.py"),
                        reader,
                        export(jvm.trace(), "memory-viz"))
                .succeeded()
                .out();
    }

    @Test
    void namesStayTextInTheCsvAndTheLog() throws Exception {
        Jvm jvm = Jvm.in(folder);
        Outcome run = jvm.run("Steps.awkwardNames").clean();
        String rows = Child.run(
                        folder,
                        Installed.program("python3"),
                        "-c",
                        "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1], newline='')): print(row['kind'], row['step'], row['peak'], row['thread'])",
                        export(jvm.trace(), "csv"))
                .succeeded()
                .out();

        assertThat(rows)
                .contains("train 20 "
                        + run.steps(Kind.TRAIN).get(19).devices().get(0).peak()
                        + " '=cmd(),\"x\"\\nWARN forged: </script>\n");
        assertThat(run.err() + jvm.report()).contains("\\nWARN forged: line").doesNotContain("\nWARN forged");
    }
}
