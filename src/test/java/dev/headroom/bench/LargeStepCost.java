package dev.headroom.bench;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.harness.Child;
import dev.headroom.harness.Installed;
import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.UnaryOperator;

/** What the cures activations and offload cost and save, beside Python's PyTorch. */
final class LargeStepCost {
    private static final Map<String, Integer> BATCHES = Map.of("mlp", 2048, "resnet", 32, "transformer", 16);

    /** Too little for anything, so that all which can be moved is. */
    private static final String EVERYTHING = "cure=all,host-limit=1m";

    private LargeStepCost() {}

    /** Against the other cures alone. */
    static void times() throws Exception {
        for (String workload : List.of("resnet 160", "transformer 200")) {
            UnaryOperator<Jvm> malloc = workload.startsWith("resnet") ? StepCost::untrimmed : jvm -> jvm;
            for (String options : List.of("cure=all", EVERYTHING)) {
                StepCost.compare(
                        Benchmarks.FEWER_PAIRS,
                        workload,
                        "with " + options,
                        () -> malloc.apply(Benchmarks.watched().options("cure=checkpoints+fragmentation+leaks")),
                        () -> malloc.apply(Benchmarks.watched().options(options)));
            }
        }
    }

    /** Of all CPU tensors in the third step, in MiB. */
    static void peaks() throws Exception {
        Path pytorch = Installed.TOOLS.resolve("pytorch-cpu-2.7.1");
        if (!Files.exists(pytorch)) {
            Installed.fromCondaForge("create", pytorch, "pytorch-cpu=2.7.1");
        }
        for (String model : new TreeSet<>(BATCHES.keySet())) {
            System.out.println(model + " at a batch of " + BATCHES.get(model));
            for (String options : List.of("cure=off", "cure=activations", EVERYTHING)) {
                Outcome run = Benchmarks.watched()
                        .options(options)
                        .flags("-Dmodel=" + model, "-Dbatch=" + BATCHES.get(model))
                        .run("LargeSteps.train")
                        .succeeded();
                DeviceMemory last = run.steps(Kind.TRAIN).get(2).devices().get(0);
                System.out.printf("  DJL, %-32s %d%n", options, last.peak() / MIB);
            }
            System.out.print(Child.run(
                            Benchmarks.FOLDER,
                            pytorch.resolve("bin/python"),
                            Jvm.ROOT.resolve("src/test/python/peaks.py"),
                            model,
                            BATCHES.get(model))
                    .succeeded()
                    .out());
        }
    }

    /** On a null GPU of 4 GiB, to 2%. The host needs 20 GiB for the transformer's copies. */
    static void largestBatches() throws Exception {
        for (String work : List.of("train", "predict")) {
            for (String model : List.of("resnet", "transformer")) {
                for (String options : List.of("cure=off", "cure=activations", "cure=all")) {
                    long fits = 64;
                    long fails = 4096;
                    while (fails - fits > Math.max(1, fits / 50)) {
                        long batch = Math.round(Math.sqrt((double) fits * fails));
                        boolean ran = Benchmarks.watched()
                                        .onNullGpu(4096)
                                        .options(options)
                                        .flags("-Dmodel=" + model, "-Dbatch=" + batch)
                                        .run("LargeSteps." + work)
                                        .status()
                                == 0;
                        fits = ran ? batch : fits;
                        fails = ran ? fails : batch;
                    }
                    System.out.println(work + " " + model + " with " + options + ": " + fits);
                }
            }
        }
    }
}
