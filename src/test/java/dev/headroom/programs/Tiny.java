package dev.headroom.programs;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import java.util.Random;

/** The smallest of training loops, whose results are the same in every run. */
public final class Tiny {
    public static final int ROWS = 16;
    public static final int COLUMNS = 16;

    private Tiny() {}

    /** No network, one compute thread (repeatable sums), fixed seed. */
    public static void setUp() {
        System.setProperty("ai.djl.offline", "true");
        System.setProperty("OPT_OUT_TRACKING", "true");
        System.getProperties().putIfAbsent("ai.djl.pytorch.num_threads", "1");
        Engine.getEngine("PyTorch").setRandomSeed(7);
    }

    public static Block mlp() {
        return new SequentialBlock()
                .add(Linear.builder().setUnits(32).build())
                .add(Activation.reluBlock())
                .add(Linear.builder().setUnits(1).build());
    }

    /** Not DJL's L2 loss, which a garbage collection can corrupt: see {@link GcBeforeBackward}. */
    public static Loss squaredError() {
        return new Loss("SquaredError") {
            @Override
            public NDArray evaluate(NDList wanted, NDList got) {
                return got.head().sub(wanted.head()).square().mean();
            }
        };
    }

    public static Trainer newTrainer(Model model) {
        Trainer trainer = model.newTrainer(new DefaultTrainingConfig(squaredError())
                .optDevices(new Device[] {model.getNDManager().getDevice()}));
        trainer.initialize(new Shape(ROWS, COLUMNS));
        return trainer;
    }

    /** One whole training step: learn each row's mean. Returns the loss. */
    public static float step(Trainer trainer, Random random) {
        try (NDManager scope = trainer.getManager().newSubManager()) {
            NDArray x = scope.create(noise(random, ROWS * COLUMNS), new Shape(ROWS, COLUMNS));
            return step(trainer, x, x.mean(new int[] {1}, true));
        }
    }

    public static float step(Trainer trainer, NDArray x, NDArray y) {
        NDArray loss;
        try (GradientCollector collector = trainer.newGradientCollector()) {
            loss = trainer.getLoss().evaluate(new NDList(y), trainer.forward(new NDList(x)));
            collector.backward(loss);
        }
        trainer.step();
        return loss.getFloat();
    }

    public static float[] noise(Random random, int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = random.nextFloat() * 2 - 1;
        }
        return values;
    }

    /** Folds the exact bits of a value into an order-sensitive checksum. */
    public static long mix(long sum, float value) {
        if (!Float.isFinite(value)) {
            throw new AssertionError("not finite: " + value);
        }
        return (sum ^ (Float.floatToRawIntBits(value) & 0xffffffffL)) * 0x100000001b3L + 1;
    }
}
