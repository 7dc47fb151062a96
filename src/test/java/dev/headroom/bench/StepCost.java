package dev.headroom.bench;

import static dev.headroom.bench.Benchmarks.FEWER_PAIRS;
import static dev.headroom.bench.Benchmarks.bare;
import static dev.headroom.bench.Benchmarks.watched;
import static dev.headroom.bench.Benchmarks.withHeap;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.harness.Jvm;
import java.util.List;
import java.util.concurrent.Callable;

/** What the agent, and the tools that one might use instead, add to a step. */
final class StepCost {
    private static final String HEAP = "256m";
    private static final String HEAP_FOR_IDLE_ARRAYS = "2g";

    private StepCost() {}

    static void ofAgent(int pairs, String... workloads) throws Exception {
        for (String workload : workloads) {
            compare(pairs, workload, "with the agent", Benchmarks::bare, Benchmarks::watched);
        }
    }

    /** Whether glibc gives a step's memory back, to fault it in again, depends on where the blocks happen to lie. */
    static void withoutTrimming(int pairs, String workload) throws Exception {
        compare(
                pairs,
                workload,
                "with the agent, while glibc keeps what is freed",
                () -> untrimmed(bare()),
                () -> untrimmed(watched()));
    }

    static Jvm untrimmed(Jvm jvm) {
        return jvm.env("MALLOC_ARENA_MAX", "1")
                .env("MALLOC_TRIM_THRESHOLD_", Long.toString(GIB))
                .env("MALLOC_MMAP_THRESHOLD_", Long.toString(32 * MIB));
    }

    /** The second comparison shows what the arrays cost DJL and the collector. */
    static void ofIdleArrays(int pairs) throws Exception {
        String idle = "-Didle=1000000";
        compare(
                pairs,
                "tiny 30000",
                "with the agent: a million idle arrays against none",
                HEAP_FOR_IDLE_ARRAYS,
                Benchmarks::watched,
                () -> watched().flags(idle));
        compare(
                pairs,
                "tiny 30000",
                "without the agent: a million idle arrays against none",
                HEAP_FOR_IDLE_ARRAYS,
                Benchmarks::bare,
                () -> bare().flags(idle));
    }

    static void onNullGpu() throws Exception {
        compare(
                FEWER_PAIRS,
                "tiny 20000",
                "with the agent, on the null GPU",
                () -> bare().onNullGpu(2048),
                () -> watched().onNullGpu(2048));
    }

    static void ofCures() throws Exception {
        for (String workload : List.of("transformer 300", "tiny 20000", "save 20")) {
            compare(
                    FEWER_PAIRS,
                    workload,
                    "with cure=all",
                    Benchmarks::bare,
                    () -> watched().options("cure=all"));
        }
    }

    static void ofOtherTools(int pairs) throws Exception {
        compare(pairs, "tiny 30000", "against itself, which shows the noise", Benchmarks::bare, Benchmarks::bare);
        compare(pairs, "tiny 30000", "with an agent that does nothing", Benchmarks::bare, Benchmarks::withEmptyAgent);
        compare(
                pairs,
                "tiny 30000",
                "with JFR's default recording",
                Benchmarks::bare,
                () -> bare().flags("-XX:StartFlightRecording"));
        compare(
                pairs,
                "tiny 1000",
                "with the sample of DJL's listener",
                Benchmarks::bare,
                () -> bare().flags("-Dlistener=true"));
    }

    static void compare(int pairs, String workload, String title, Callable<Jvm> bare, Callable<Jvm> variant)
            throws Exception {
        compare(pairs, workload, title, HEAP, bare, variant);
    }

    private static void compare(
            int pairs, String workload, String title, String heap, Callable<Jvm> bare, Callable<Jvm> variant)
            throws Exception {
        System.out.println(workload + " " + title);
        Pairs.byTurns(pairs, () -> withHeap(bare.call(), heap), () -> withHeap(variant.call(), heap), workload)
                .printRatios("p10_us", "mean_us", "cpu_us")
                .printAdded("p10_us", "garbage_bytes", "collections", "faults", "rss_bytes");
    }
}
