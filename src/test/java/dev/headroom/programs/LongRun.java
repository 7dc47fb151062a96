package dev.headroom.programs;

import static dev.headroom.programs.Tiny.mix;
import static dev.headroom.programs.Tiny.mlp;
import static dev.headroom.programs.Tiny.newTrainer;
import static dev.headroom.programs.Tiny.setUp;
import static dev.headroom.programs.Tiny.step;

import ai.djl.Model;
import ai.djl.training.Trainer;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Random;

/**
 * Trains until killed or until a time limit, printing "step N" (from 1, flushed) once step N is
 * complete. How many steps fit in the time varies, so the checksum covers only the first 100.
 *
 * <p>Usage: {@code LongRun [seconds=0, no limit] [pauseMillis=10] [checkpointFolder]}. With a folder
 * the model is saved every 50 steps, over the same file.
 */
public final class LongRun {
    static final int CHECKED_STEPS = 100;

    public static void main(String[] args) throws Exception {
        double seconds = args.length > 0 ? Double.parseDouble(args[0]) : 0;
        long pause = args.length > 1 ? Long.parseLong(args[1]) : 10;
        Path folder = args.length > 2 ? Paths.get(args[2]) : null;
        System.out.println("pid " + ProcessHandle.current().pid());
        setUp();
        long sum = 0;
        long steps = 0;
        try (Model model = Model.newInstance("long", "PyTorch")) {
            model.setBlock(mlp());
            model.setProperty("Epoch", "0");
            try (Trainer trainer = newTrainer(model)) {
                Random random = new Random(1);
                long begin = System.nanoTime();
                while (seconds <= 0 || System.nanoTime() - begin < seconds * 1e9) {
                    float loss = step(trainer, random);
                    if (++steps <= CHECKED_STEPS) {
                        sum = mix(sum, loss);
                    }
                    System.out.println("step " + steps);
                    System.out.flush();
                    if (folder != null && steps % 50 == 0) {
                        model.save(folder, "long");
                    }
                    Thread.sleep(pause);
                }
            }
        }
        System.out.printf(
                "RESULT name=LongRun checksum=%016x checked_steps=%d steps=%d%n",
                sum, Math.min(steps, CHECKED_STEPS), steps);
    }
}
