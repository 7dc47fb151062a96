package dev.headroom.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.programs.Bench;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.DoubleBinaryOperator;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The figures of runs in pairs: a bare JVM, and a variant of it. Which of the two starts first alternates. */
final class Pairs {
    private record Pair(Map<String, Double> bare, Map<String, Double> variant) {}

    private final List<Pair> pairs = new ArrayList<>();

    private Pairs() {}

    /** Both JVMs run {@link Bench} at once, by turns of a tenth of a second. */
    static Pairs byTurns(int count, Callable<Jvm> bare, Callable<Jvm> variant, String workload) throws Exception {
        Pairs result = new Pairs();
        for (int pair = 0; pair < count; pair++) {
            boolean bareFirst = pair % 2 == 0;
            try (Player first = new Player((bareFirst ? bare : variant).call(), workload);
                    Player second = new Player((bareFirst ? variant : bare).call(), workload)) {
                while (Math.min(first.stepsDone, second.stepsDone) < Player.ENDED) {
                    (first.stepsDone <= second.stepsDone ? first : second).play();
                }
                result.add(bareFirst, figures(first.jvm, first.child), figures(second.jvm, second.child));
            }
        }
        return result;
    }

    static Pairs oneAfterTheOther(int count, Callable<Map<String, Double>> bare, Callable<Map<String, Double>> variant)
            throws Exception {
        Pairs result = new Pairs();
        for (int pair = 0; pair < count; pair++) {
            boolean bareFirst = pair % 2 == 0;
            result.add(bareFirst, (bareFirst ? bare : variant).call(), (bareFirst ? variant : bare).call());
        }
        return result;
    }

    private void add(boolean bareFirst, Map<String, Double> first, Map<String, Double> second) {
        pairs.add(bareFirst ? new Pair(first, second) : new Pair(second, first));
    }

    static Map<String, Double> run(Jvm jvm, Class<?> program, Object... arguments) throws Exception {
        try (Child child = jvm.start(program, arguments)) {
            return figures(jvm, child);
        } finally {
            Files.deleteIfExists(jvm.trace());
        }
    }

    /** Waits for the program. An agent that had failed to start would look fast. */
    static Map<String, Double> figures(Jvm jvm, Child child) throws Exception {
        Outcome run = child.finish();
        if (jvm.hasAgent()) {
            assertThat(run.err()).contains("[headroom] summary of").doesNotContain("inside the agent");
        }
        return fields(run);
    }

    /** Each {@code name=number} that the program printed. */
    static Map<String, Double> fields(Outcome run) {
        Map<String, Double> figures = new HashMap<>();
        Pattern.compile("(\\w+)=([\\d.]+)(?=\\s)")
                .matcher(run.out())
                .results()
                .forEach(field -> figures.put(field.group(1), Double.valueOf(field.group(2))));
        return figures;
    }

    Pairs printRatios(String... figures) {
        Stream.of(figures)
                .forEach(figure -> print(figure, "ratio %.3f (%.3f to %.3f)", (bare, variant) -> variant / bare));
        return this;
    }

    Pairs printAdded(String... figures) {
        Stream.of(figures)
                .forEach(figure -> print(figure, "added %.1f (%.1f to %.1f)", (bare, variant) -> variant - bare));
        return this;
    }

    /** The medians of each side, then the median and the quartiles of the pairs. */
    private void print(String figure, String format, DoubleBinaryOperator relation) {
        double[] related = quartiles(pair -> relation.applyAsDouble(pair.bare.get(figure), pair.variant.get(figure)));
        System.out.printf(
                Locale.ROOT,
                "  %-16s without %12.1f  with %12.1f  " + format + "%n",
                figure,
                quartiles(pair -> pair.bare.get(figure))[1],
                quartiles(pair -> pair.variant.get(figure))[1],
                related[1],
                related[0],
                related[2]);
    }

    private double[] quartiles(ToDoubleFunction<Pair> value) {
        double[] sorted = pairs.stream().mapToDouble(value).sorted().toArray();
        int last = sorted.length - 1;
        return IntStream.rangeClosed(1, 3)
                .mapToDouble(quarter -> (sorted[last * quarter / 4] + sorted[(last * quarter + 3) / 4]) / 2)
                .toArray();
    }
}
