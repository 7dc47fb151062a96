package dev.headroom.programs;

import static dev.headroom.programs.Tiny.mix;
import static dev.headroom.programs.Tiny.mlp;
import static dev.headroom.programs.Tiny.newTrainer;
import static dev.headroom.programs.Tiny.setUp;
import static dev.headroom.programs.Tiny.step;

import ai.djl.Model;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.Trainer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * Trains a small model and at each step leaves one filled native tensor on the model's manager,
 * until the leaked bytes reach the cap. The pages are written, so the resident size really grows.
 *
 * <p>Usage: {@code HostHog capBytes [bytesPerStep=4m] [millisPerStep=20]}. Sizes take k, m or g.
 */
public final class HostHog {

    public static void main(String[] args) throws IOException {
        if (args.length == 0) {
            throw new IllegalArgumentException("usage: HostHog capBytes [bytesPerStep] [millisPerStep]");
        }
        long cap = bytes(args[0]);
        long chunk = bytes(args.length > 1 ? args[1] : "4m");
        long period = (args.length > 2 ? Long.parseLong(args[2]) : 20) * 1_000_000;
        if (chunk <= 0) {
            throw new IllegalArgumentException("bytesPerStep must be positive");
        }
        setUp();
        long sum = 0;
        long leaked = 0;
        long steps = 0;
        try (Model model = Model.newInstance("hog", "PyTorch")) {
            model.setBlock(mlp());
            try (Trainer trainer = newTrainer(model)) {
                Random random = new Random(1);
                long residentBefore = residentBytes();
                while (leaked < cap) {
                    long due = System.nanoTime() + period;
                    sum = mix(sum, step(trainer, random));
                    long size = Math.min(chunk, cap - leaked);
                    leak(model.getNDManager(), size);
                    leaked += size;
                    System.out.println("step " + ++steps + " leaked " + leaked);
                    System.out.flush();
                    while (due - System.nanoTime() > 0) {
                        LockSupport.parkNanos(due - System.nanoTime());
                    }
                }
                System.out.printf(
                        "RESULT name=HostHog checksum=%016x steps=%d leaked_bytes=%d"
                                + " rss_start_bytes=%d rss_end_bytes=%d%n",
                        sum, steps, leaked, residentBefore, residentBytes());
            }
        }
    }

    /** The line that a leak report should point to. */
    static void leak(NDManager manager, long bytes) {
        manager.ones(new Shape(bytes), DataType.UINT8);
    }

    static long bytes(String text) {
        int unit = "kmg".indexOf(Character.toLowerCase(text.charAt(text.length() - 1))) + 1;
        String digits = unit == 0 ? text : text.substring(0, text.length() - 1);
        return Math.multiplyExact(Long.parseLong(digits), 1L << (10 * unit));
    }

    /** Resident size, or -1 where there is no /proc. */
    static long residentBytes() throws IOException {
        Path status = Paths.get("/proc/self/status");
        if (Files.exists(status)) {
            for (String line : Files.readAllLines(status)) {
                if (line.startsWith("VmRSS:")) {
                    return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
                }
            }
        }
        return -1;
    }
}
