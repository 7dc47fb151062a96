package dev.headroom.bench;

import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.programs.Bench;
import dev.headroom.programs.NoDjl;
import dev.headroom.trace.Sizes;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleBinaryOperator;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Prints the figures of docs/performance.md. Runs with and without the agent alternate, since machines drift. */
public final class Benchmarks {
    private static final Path FOLDER = Jvm.ROOT.resolve("target/benchmark");
    private static final int PAIRS = Integer.getInteger("pairs", 6);

    private static final String ADDED = "added %.1f (%.1f to %.1f)";

    private Benchmarks() {}

    private interface Variant {
        Map<String, Double> run() throws Exception;
    }

    public static void main(String[] args) throws Exception {
        Files.createDirectories(FOLDER);
        for (String part : System.getProperty("parts", "steps,gpu,others,garbage,start,memory,report")
                .split(",")) {
            System.out.println("\n" + part);
            switch (part) {
                case "steps" -> steps();
                case "others" -> others();
                case "garbage" -> garbage();
                case "start" -> start();
                case "memory" -> memory();
                case "report" -> ReportScale.run(FOLDER);
                case "gpu" -> gpu();
                default -> compare(part, () -> bench(bare(), part), () -> bench(Jvm.in(FOLDER), part));
            }
        }
    }

    private static Jvm bare() {
        return Jvm.in(FOLDER).withoutAgent();
    }

    private static void steps() throws Exception {
        for (String workload :
                List.of("resnet 160", "transformer 260", "tiny 40000", "predict 40", "predict-tiny 300")) {
            compare(workload, () -> bench(bare(), workload), () -> bench(Jvm.in(FOLDER), workload));
        }
    }

    private static void gpu() throws Exception {
        compare(
                "tiny 20000 on the null GPU",
                () -> bench(bare().onNullGpu(2048), "tiny 20000"),
                () -> bench(Jvm.in(FOLDER).onNullGpu(2048), "tiny 20000"));
    }

    private static void others() throws Exception {
        compare(
                "tiny, with JFR's default recording",
                () -> bench(bare(), "tiny 20000"),
                () -> bench(bare().flags("-XX:StartFlightRecording"), "tiny 20000"));
        compare(
                "tiny, with DJL's listener",
                () -> bench(bare(), "tiny 600"),
                () -> bench(bare().flags("-Dlistener=true"), "tiny 600"));
    }

    /** How much of DJL's own garbage the JIT removes varies from run to run by more than the agent makes. */
    private static void garbage() throws Exception {
        String flag = "-XX:-DoEscapeAnalysis";
        for (String workload : List.of("tiny 10000", "transformer 120", "resnet 80")) {
            System.out.println(workload + ", without escape analysis");
            print(
                    "garbage_bytes",
                    pairs(
                            2,
                            () -> bench(bare().flags(flag), workload),
                            () -> bench(Jvm.in(FOLDER).flags(flag), workload)),
                    ADDED,
                    (bare, watched) -> watched - bare);
        }
        compare(
                "tiny, in a young generation of 8 MiB",
                () -> bench(bare().flags("-Xmn8m"), "tiny 10000"),
                () -> bench(Jvm.in(FOLDER).flags("-Xmn8m"), "tiny 10000"));
    }

    private static Map<String, Double> bench(Jvm jvm, String workload) throws Exception {
        Map<String, Double> figures = new HashMap<>();
        try (Child child = jvm.start(Bench.class, (Object[]) workload.split(" "))) {
            Pattern.compile("(\\w+)=([\\d.]+)(?=\\s)")
                    .matcher(child.finish().out())
                    .results()
                    .forEach(field -> figures.put(field.group(1), Double.valueOf(field.group(2))));
        }
        Files.deleteIfExists(jvm.trace());
        return figures;
    }

    private static List<List<Map<String, Double>>> pairs(int count, Variant without, Variant with) throws Exception {
        List<List<Map<String, Double>>> pairs = new ArrayList<>();
        for (int pair = 0; pair < count; pair++) {
            Map<String, Double> first = (pair % 2 == 0 ? without : with).run();
            Map<String, Double> second = (pair % 2 == 0 ? with : without).run();
            pairs.add(pair % 2 == 0 ? List.of(first, second) : List.of(second, first));
        }
        return pairs;
    }

    private static void compare(String name, Variant without, Variant with) throws Exception {
        List<List<Map<String, Double>>> pairs = pairs(PAIRS, without, with);
        System.out.println(name);
        for (String figure : List.of("p10_us", "mean_us", "cpu_us")) {
            print(figure, pairs, "ratio %.3f (%.3f to %.3f)", (bare, watched) -> watched / bare);
        }
        for (String figure : List.of("garbage_bytes", "collections", "rss_bytes")) {
            print(figure, pairs, ADDED, (bare, watched) -> watched - bare);
        }
    }

    /** The medians of each side, then the median and the quartiles of the pairs. */
    private static void print(
            String figure, List<List<Map<String, Double>>> pairs, String format, DoubleBinaryOperator relation) {
        double[] related = quartiles(pairs.stream()
                .mapToDouble(pair -> relation.applyAsDouble(
                        pair.get(0).get(figure), pair.get(1).get(figure))));
        System.out.printf(
                Locale.ROOT,
                "  %-14s without %12.1f  with %12.1f  " + format + "%n",
                figure,
                quartiles(pairs.stream().mapToDouble(pair -> pair.get(0).get(figure)))[1],
                quartiles(pairs.stream().mapToDouble(pair -> pair.get(1).get(figure)))[1],
                related[1],
                related[0],
                related[2]);
    }

    private static double[] quartiles(DoubleStream values) {
        double[] sorted = values.sorted().toArray();
        int last = sorted.length - 1;
        return IntStream.rangeClosed(1, 3)
                .mapToDouble(quarter -> (sorted[last * quarter / 4] + sorted[(last * quarter + 3) / 4]) / 2)
                .toArray();
    }

    private static void start() throws Exception {
        Path emptyAgent = FOLDER.resolve("empty-agent.jar");
        Files.writeString(
                FOLDER.resolve("manifest"),
                "Premain-Class: " + NoDjl.class.getName() + "\nCan-Retransform-Classes: true\n");
        Child.run(FOLDER, Jvm.JAVA.resolveSibling("jar"), "cfm", emptyAgent, "manifest")
                .succeeded();
        start("four steps of tiny", () -> Jvm.in(FOLDER), Bench.class, "tiny", 4);
        start("no DJL", () -> Jvm.in(FOLDER), NoDjl.class);
        start("no DJL, an agent that does nothing", () -> bare().flags("-javaagent:" + emptyAgent), NoDjl.class);
    }

    private static void start(String name, Supplier<Jvm> with, Class<?> program, Object... arguments) throws Exception {
        System.out.println(name);
        print(
                "wall_ms",
                pairs(3 * PAIRS, () -> wall(bare(), program, arguments), () -> wall(with.get(), program, arguments)),
                ADDED,
                (bare, watched) -> watched - bare);
    }

    private static Map<String, Double> wall(Jvm jvm, Class<?> program, Object... arguments) throws Exception {
        long start = System.nanoTime();
        try (Child child = jvm.start(program, arguments)) {
            child.finish();
            return Map.of("wall_ms", (System.nanoTime() - start) / 1e6);
        } finally {
            Files.deleteIfExists(jvm.trace());
        }
    }

    /** With a heap of one size that is all touched, so that the difference is not the collector's sizing. */
    private static void memory() throws Exception {
        String[] fixedHeap = {"-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"};
        double bare = bench(bare().flags(fixedHeap), "tiny 100000").get("rss_bytes");
        for (int steps : List.of(100_000, 1_000_000)) {
            Jvm watched = Jvm.in(FOLDER).flags(fixedHeap);
            try (Child child = watched.start(Bench.class, "tiny", steps)) {
                long largestTrace = 0;
                for (; child.isAlive(); Thread.sleep(50)) {
                    largestTrace =
                            Math.max(largestTrace, watched.trace().toFile().length());
                }
                System.out.println(steps + " steps: rss above the bare run's " + Sizes.format(rss(child) - (long) bare)
                        + ", the trace at its largest " + Sizes.format(largestTrace));
            }
            Files.delete(watched.trace());
        }
    }

    private static long rss(Child child) throws Exception {
        return Long.parseLong(child.finish().results().get(0).replaceFirst(".*rss_bytes=", ""));
    }
}
