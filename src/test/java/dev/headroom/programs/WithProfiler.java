package dev.headroom.programs;

import static dev.headroom.programs.Tiny.COLUMNS;
import static dev.headroom.programs.Tiny.ROWS;
import static dev.headroom.programs.Tiny.mix;
import static dev.headroom.programs.Tiny.mlp;
import static dev.headroom.programs.Tiny.newTrainer;
import static dev.headroom.programs.Tiny.noise;
import static dev.headroom.programs.Tiny.setUp;

import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.SequentialBlock;
import ai.djl.pytorch.jni.JniUtils;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;

/**
 * Runs DJL's own profiler, with memory recording, in windows during training. Windows open and
 * close between steps, inside the gradient collector and inside a block's forward, so they do not
 * nest with any phase. The profile's operator names and byte counts get their own checksum: it
 * changes if something else takes the profiler's memory events or runs operators of its own.
 *
 * <p>Usage: {@code WithProfiler [steps=300]}
 */
public final class WithProfiler {

    enum Place {
        BETWEEN_STEPS,
        IN_FORWARD,
        BEFORE_BACKWARD
    }

    static int current;
    static boolean open;
    static int windows;
    static long events;
    static long memoryEvents;
    static long profileSum;

    public static void main(String[] args) {
        int steps = args.length > 0 ? Integer.parseInt(args[0]) : 300;
        setUp();
        long sum = 0;
        try (Model model = Model.newInstance("profiled", "PyTorch")) {
            model.setBlock(new SequentialBlock().add(mlp()).add(list -> {
                reached(Place.IN_FORWARD);
                return list;
            }));
            try (Trainer trainer = newTrainer(model)) {
                Random random = new Random(1);
                for (current = 0; current < steps; current++) {
                    reached(Place.BETWEEN_STEPS);
                    sum = mix(sum, step(trainer, random));
                }
                if (open) {
                    stop();
                }
            }
        }
        if (windows > 0 && memoryEvents == 0) {
            throw new AssertionError("the profiler saw no memory events");
        }
        System.out.printf(
                "RESULT name=WithProfiler checksum=%016x profile_checksum=%016x steps=%d windows=%d"
                        + " events=%d memory_events=%d%n",
                sum, profileSum, steps, windows, events, memoryEvents);
    }

    /** One window every 30 steps; nine windows cover every pair of start and stop places. */
    static void reached(Place place) {
        int round = current / 30;
        if (current % 30 == 10 && place.ordinal() == round % 3) {
            JniUtils.startProfile(false, true, true);
            open = true;
        } else if (current % 30 == 15 && place.ordinal() == round / 3 % 3) {
            stop();
        }
    }

    static void stop() {
        try {
            Path file = Files.createTempFile("profile", ".json");
            try {
                JniUtils.stopProfile(file.toString());
                open = false;
                windows++;
                String name = "";
                for (String raw : Files.readAllLines(file)) {
                    String line = raw.trim();
                    if (line.startsWith("\"name\"")) {
                        name = line;
                        events++;
                    } else if (line.startsWith("\"cpu mem\"")) {
                        memoryEvents += line.contains("\"0 b\"") ? 0 : 1;
                        // A plain sum: DJL updates parameters in a different order in each run.
                        profileSum += (name + line).hashCode();
                    }
                }
            } finally {
                Files.delete(file);
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    /** One whole training step: learn each row's mean. Returns the loss. */
    static float step(Trainer trainer, Random random) {
        try (NDManager scope = trainer.getManager().newSubManager()) {
            NDArray x = scope.create(noise(random, ROWS * COLUMNS), new Shape(ROWS, COLUMNS));
            NDList y = new NDList(x.mean(new int[] {1}, true));
            NDArray loss;
            try (GradientCollector collector = trainer.newGradientCollector()) {
                loss = trainer.getLoss().evaluate(y, trainer.forward(new NDList(x)));
                reached(Place.BEFORE_BACKWARD);
                collector.backward(loss);
            }
            trainer.step();
            return loss.getFloat();
        }
    }
}
