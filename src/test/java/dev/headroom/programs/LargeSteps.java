package dev.headroom.programs;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.basicmodelzoo.basic.Mlp;
import ai.djl.basicmodelzoo.cv.classification.ResNetV1;
import ai.djl.engine.Engine;
import ai.djl.engine.EngineException;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.nn.transformer.TransformerEncoderBlock;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.translate.NoopTranslator;
import ai.djl.util.cuda.CudaUtils;
import java.lang.management.MemoryUsage;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;

/** Steps that are too large, where nothing leaks. {@code -Dmodel} and {@code -Dbatch} choose one; {@code -Dfree} leaves only so many MiB of the GPU. */
final class LargeSteps {
    private static final String MODEL = System.getProperty("model", "transformer");
    private static final long BATCH = Long.getLong("batch", 64);
    private static final int STEPS = Integer.getInteger("steps", 3);

    private LargeSteps() {}

    private static Shape input(long batch) {
        return switch (MODEL) {
            case "resnet" -> new Shape(batch, 3, 128, 128);
            case "transformer" -> new Shape(batch, 192, 384);
            case "mlp" -> new Shape(batch, 3072);
            default -> new Shape(batch, 256);
        };
    }

    private static Model newEmptyModel() {
        Model model = Model.newInstance(MODEL);
        Long free = Long.getLong("free");
        if (free != null) {
            MemoryUsage gpu = CudaUtils.getGpuMemory(Device.gpu());
            model.getNDManager()
                    .create(new Shape(gpu.getMax() - gpu.getCommitted() - (free << 20)), DataType.INT8)
                    .setName("ballast");
        }
        return model;
    }

    private static Model newModel() throws Exception {
        Model model = newEmptyModel();
        if (MODEL.equals("script")) {
            Script.writeDeep(Path.of("script.pt"), 256, 24);
            model.load(Path.of("script.pt"), null, Map.of("trainParam", "true"));
            return model;
        }
        SequentialBlock stack = new SequentialBlock();
        switch (MODEL) {
            case "resnet" ->
                stack = (SequentialBlock) ResNetV1.builder()
                        .setImageShape(input(1).slice(1))
                        .setNumLayers(34)
                        .setOutSize(100)
                        .build();
            case "mlp" -> stack = new Mlp(3072, 100, new int[] {4096, 2048, 4096});
            default -> {
                for (int i = 0; i < (MODEL.equals("own") ? 16 : 4); i++) {
                    stack.add(
                            MODEL.equals("own")
                                    ? new SequentialBlock()
                                            .add(Linear.builder().setUnits(256).build())
                                            .addSingleton(x -> x.mul(2).tanh().add(x))
                                    : new TransformerEncoderBlock(384, 6, 1536, 0.1f, Activation::gelu));
                }
            }
        }
        model.setBlock(stack);
        stack.initialize(model.getNDManager(), DataType.FLOAT32, input(2));
        return model;
    }

    static void train() throws Exception {
        Engine.getInstance().setRandomSeed(1);
        try (Model model = newModel();
                Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()))) {
            for (int step = 0; step < STEPS; step++) {
                try (NDManager batch = trainer.getManager().newSubManager()) {
                    try (GradientCollector collector = trainer.newGradientCollector()) {
                        NDArray loss = trainer.forward(new NDList(batch.randomNormal(input(BATCH))))
                                .head()
                                .square()
                                .mean();
                        collector.backward(loss);
                        System.out.println("RESULT loss " + loss.getFloat());
                    }
                    trainer.step();
                }
            }
        }
    }

    static void predict() throws Exception {
        try (Model model = newModel();
                Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
            for (int step = 0; step < STEPS; step++) {
                try (NDManager request = model.getNDManager().newSubManager()) {
                    predictor.predict(new NDList(request.randomNormal(input(BATCH))));
                }
            }
        }
    }

    /** libtorch refuses each of these backwards. */
    static void changedInPlace() {
        try (NDManager manager = NDManager.newBaseManager();
                GradientCollector collector = Engine.getInstance().newGradientCollector()) {
            NDArray weight = manager.ones(new Shape(512, 512));
            weight.setRequiresGradient(true);
            for (String changed : List.of("result", "input", "refilled")) {
                NDArray input = manager.ones(new Shape(512, 512));
                NDArray result = input.mul(weight).tanh();
                NDArray loss = result.sum();
                switch (changed) {
                    case "result" -> result.addi(1);
                    case "input" -> input.addi(1);
                    default -> input.set(Tiny.noise(new Random(1), 512 * 512));
                }
                try {
                    collector.backward(loss);
                    System.out.println("RESULT " + changed + " passed");
                } catch (EngineException refused) {
                    System.out.println(
                            "RESULT " + changed + " " + refused.getMessage().replaceFirst("(?s):.*", ""));
                }
            }
        }
    }

    /** The null GPU's kernels compute nothing but its copies are real, so the state is made from Java's numbers and read back. */
    static void stateOfKnownBytes() throws Exception {
        int numbers = (int) (BATCH << 14) + 13;
        Remembering optimizer = new Remembering(numbers);
        try (Model model = newEmptyModel()) {
            model.setBlock(Net.mlp(16, 16));
            try (Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()).optOptimizer(optimizer))) {
                trainer.initialize(new Shape(1, 16));
                for (int step = 0; step < STEPS; step++) {
                    try (NDManager batch = trainer.getManager().newSubManager();
                            GradientCollector collector = trainer.newGradientCollector()) {
                        collector.backward(trainer.forward(new NDList(batch.ones(new Shape(4, 16))))
                                .head()
                                .mean());
                        trainer.step();
                    }
                }
            }
        }
        // As a checkpoint of the optimizer would, outside any update.
        optimizer.states.forEach((id, byDevice) -> byDevice.values().forEach(state -> {
            optimizer.check(id, state);
            state.close();
        }));
        System.out.println("RESULT " + optimizer.equal + " equal, " + optimizer.different + " different");
    }

    private static final class Remembering extends Optimizer {
        final Map<String, Map<Device, NDArray>> states = new ConcurrentHashMap<>();
        final int numbers;
        int equal;
        int different;

        Remembering(int numbers) {
            super(Optimizer.sgd());
            this.numbers = numbers;
        }

        private float[] contents(String id) {
            return Tiny.noise(new Random(id.hashCode()), numbers);
        }

        @Override
        public void update(String id, NDArray weight, NDArray gradient) {
            check(
                    id,
                    withDefaultState(
                            states,
                            id,
                            weight.getDevice(),
                            key -> weight.getManager().create(contents(id))));
        }

        void check(String id, NDArray state) {
            boolean isEqual = Arrays.equals(state.toFloatArray(), contents(id));
            equal += isEqual ? 1 : 0;
            different += isEqual ? 0 : 1;
        }
    }
}
