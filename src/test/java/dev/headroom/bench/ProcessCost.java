package dev.headroom.bench;

import static dev.headroom.bench.Benchmarks.FOLDER;
import static dev.headroom.bench.Benchmarks.PAIRS;
import static dev.headroom.bench.Benchmarks.bare;
import static dev.headroom.bench.Benchmarks.watched;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.programs.Bench;
import dev.headroom.programs.BrokenLogger;
import dev.headroom.programs.NoDjl;
import dev.headroom.programs.OpenArrays;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** What the agent adds to a JVM's start and to its exit. */
final class ProcessCost {
    private ProcessCost() {}

    static void start() throws Exception {
        String emptyAgent = "-javaagent:" + emptyAgent();
        UnaryOperator<Jvm> withoutDjl = jvm -> jvm.classPath(List.of(Jvm.PROGRAMS));
        compare("four steps of tiny", jvm -> jvm, Benchmarks::watched, Bench.class, "tiny", 4);
        compare("no DJL", withoutDjl, Benchmarks::watched, NoDjl.class);
        compare("no DJL, with an agent that does nothing", withoutDjl, () -> bare().flags(emptyAgent), NoDjl.class);
    }

    private static Path emptyAgent() throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", NoDjl.class.getName());
        manifest.getMainAttributes().putValue("Can-Retransform-Classes", "true");
        Path jar = FOLDER.resolve("empty-agent.jar");
        new JarOutputStream(Files.newOutputStream(jar), manifest).close();
        return jar;
    }

    private static void compare(
            String title, UnaryOperator<Jvm> both, Supplier<Jvm> variant, Class<?> program, Object... arguments)
            throws Exception {
        System.out.println(title);
        Pairs.oneAfterTheOther(
                        3 * PAIRS,
                        () -> time(both.apply(bare()), program, arguments),
                        () -> time(both.apply(variant.get()), program, arguments))
                .printAdded("wall_ms");
    }

    private static Map<String, Double> time(Jvm jvm, Class<?> program, Object... arguments) throws Exception {
        long start = System.nanoTime();
        try (Child child = jvm.start(program, arguments)) {
            assertThat(child.finish().err()).doesNotContain("could not start");
            return Map.of("wall_ms", (System.nanoTime() - start) / 1e6);
        } finally {
            Files.deleteIfExists(jvm.trace());
        }
    }

    static void exit() throws Exception {
        Path pipe = FOLDER.resolve("unread");
        Files.deleteIfExists(pipe);
        Child.run(FOLDER, "mkfifo", pipe).succeeded();
        compareExits("exit", Benchmarks::watched);
        compareExits(
                "exit, while both the trace and the logger block",
                () -> watched()
                        .agentArgument("=trace=" + pipe)
                        .flags("-Dslf4j.provider=" + BrokenLogger.class.getName(), "-Dblock=true"));
    }

    private static void compareExits(String title, Supplier<Jvm> variant) throws Exception {
        System.out.println(title);
        Pairs.oneAfterTheOther(PAIRS, () -> timeExit(bare()), () -> timeExit(variant.get()))
                .printAdded("exit_ms");
    }

    private static Map<String, Double> timeExit(Jvm jvm) throws Exception {
        try (Child child = jvm.start(OpenArrays.class, 1)) {
            Outcome run = child.finish();
            return Map.of(
                    "exit_ms", System.currentTimeMillis() - Pairs.fields(run).get("ended_ms"));
        } finally {
            Files.deleteIfExists(jvm.trace());
        }
    }
}
