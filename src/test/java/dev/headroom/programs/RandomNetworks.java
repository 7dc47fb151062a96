package dev.headroom.programs;

import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractBlock;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.LambdaBlock;
import ai.djl.nn.ParallelBlock;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.nn.norm.BatchNorm;
import ai.djl.nn.norm.Dropout;
import ai.djl.nn.norm.LayerNorm;
import ai.djl.nn.recurrent.GRU;
import ai.djl.nn.recurrent.LSTM;
import ai.djl.nn.transformer.TransformerEncoderBlock;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.ParameterStore;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import ai.djl.util.PairList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Trains seeded random networks, and prints a hash of all that each has computed. {@code -Dseeds=FROM,TO} chooses them. */
final class RandomNetworks {
    private static final int WIDTH = 64;
    private static final Shape INPUT = new Shape(48, 16, WIDTH);

    private final Random random;
    private final List<Block> shareable = new ArrayList<>();
    private final List<Block> frozen = new ArrayList<>();
    private final List<NDArray> kept = new ArrayList<>();
    private final Thread trainingThread = Thread.currentThread();
    private boolean throwsOnce;
    private int hash;

    private RandomNetworks(int seed) {
        random = new Random(seed * 7919L);
        Engine.getInstance().setRandomSeed(seed);
    }

    static void run() throws Exception {
        String[] seeds = System.getProperty("seeds", "0,12").split(",");
        for (int seed = Integer.parseInt(seeds[0]); seed < Integer.parseInt(seeds[1]); seed++) {
            System.out.println("RESULT " + seed + " " + new RandomNetworks(seed).train());
        }
    }

    private int train() throws Exception {
        Optimizer optimizer =
                switch (random.nextInt(3)) {
                    case 0 -> Optimizer.adam().build();
                    case 1 -> Optimizer.adamW().build();
                    default ->
                        Optimizer.sgd()
                                .setLearningRateTracker(Tracker.fixed(0.01f))
                                .optMomentum(0.9f)
                                .build();
                };
        try (Model model = Model.newInstance("random");
                Model served = Model.newInstance("served")) {
            model.setBlock(sequence(2).add(linear()));
            served.setBlock(
                    new SequentialBlock().add(linear()).add(Activation::gelu).add(encoder()));
            served.getBlock().initialize(served.getNDManager(), DataType.FLOAT32, INPUT);
            try (Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()).optOptimizer(optimizer))) {
                trainer.initialize(INPUT);
                frozen.forEach(block -> block.freezeParameters(true));
                List<CompletableFuture<Integer>> requests = Stream.of(1f, 2f)
                        .map(value -> CompletableFuture.supplyAsync(
                                () -> serve(served, value), work -> new Thread(work).start()))
                        .toList();
                for (int step = 0; step < 3; step++) {
                    step(trainer);
                }
                requests.forEach(request -> hash = 31 * hash + request.join());
                model.getBlock().getParameters().values().forEach(parameter -> note(parameter.getArray()));
            }
        }
        return hash;
    }

    private static int serve(Model model, float value) {
        try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator());
                NDManager own = model.getNDManager().newSubManager()) {
            return Arrays.hashCode(predictor
                    .predict(new NDList(
                            own.arange((float) INPUT.size()).mul(value).sin().reshape(INPUT)))
                    .head()
                    .toFloatArray());
        } catch (TranslateException e) {
            throw new IllegalStateException(e);
        }
    }

    private void step(Trainer trainer) {
        try (NDManager batch = trainer.getManager().newSubManager()) {
            try (GradientCollector collector = trainer.newGradientCollector()) {
                throwsOnce = random.nextInt(3) == 0;
                List<NDArray> losses = new ArrayList<>();
                for (int wanted = 1 + random.nextInt(2); losses.size() < wanted; ) {
                    try {
                        NDList input = new NDList(batch.randomNormal(INPUT));
                        NDList output = random.nextBoolean()
                                ? trainer.forward(input)
                                : trainer.forward(input, new NDList(input.head()));
                        losses.add(output.head().square().mean());
                        input.forEach(this::note);
                    } catch (ArithmeticException planned) {
                        hash++;
                    }
                }
                losses.forEach(collector::backward);
                losses.forEach(this::note);
            }
            trainer.step();
            note(trainer.evaluate(new NDList(batch.ones(INPUT))).head());
            kept.forEach(this::note);
            kept.clear();
        }
    }

    private void note(NDArray array) {
        hash = 31 * hash + Arrays.hashCode(array.toFloatArray());
    }

    private SequentialBlock sequence(int depth) {
        SequentialBlock sequence = random.nextBoolean() ? new SequentialBlock() : new SequentialBlock() {};
        for (int i = 2 + random.nextInt(4); i > 0; i--) {
            sequence.add(block(depth));
        }
        return sequence;
    }

    private static Block linear() {
        return Linear.builder().setUnits(WIDTH).build();
    }

    private static Block encoder() {
        return new TransformerEncoderBlock(WIDTH, 4, 2 * WIDTH, 0.1f, Activation::gelu);
    }

    private Block block(int depth) {
        return switch (random.nextInt(depth > 0 ? 18 : 13)) {
            case 0 -> remembered(shareable, linear());
            case 1 -> shareable.isEmpty() ? linear() : shareable.get(random.nextInt(shareable.size()));
            case 2 -> remembered(frozen, linear());
            case 3 -> BatchNorm.builder().optAxis(2).build();
            case 4 -> Dropout.builder().optRate(0.3f).build();
            case 5 -> new LambdaBlock(Activation::relu);
            case 6 -> random.nextBoolean() ? Activation.tanhBlock() : LambdaBlock.singleton(Activation::sigmoid);
            case 7 -> LambdaBlock.singleton(x -> x.transpose(1, 0, 2).get("...").transpose(1, 0, 2));
            case 8 -> LambdaBlock.singleton(x -> x.add(1).muli(half(x)).subi(x));
            case 9 -> LambdaBlock.singleton(this::keepOrThrow);
            case 10 -> encoder();
            case 11 -> LayerNorm.builder().axis(2).build();
            case 12 ->
                random.nextBoolean()
                        ? LSTM.builder()
                                .setStateSize(WIDTH)
                                .setNumLayers(1)
                                .optReturnState(false)
                                .build()
                        : GRU.builder()
                                .setStateSize(WIDTH)
                                .setNumLayers(1)
                                .optReturnState(false)
                                .build();
            case 13 -> sequence(depth - 1);
            case 14 ->
                new SequentialBlock()
                        .add(sequence(depth - 1).setReturnIntermediate(true))
                        .add(all -> new NDList(all.get(0).add(all.get(all.size() - 1))));
            case 15 ->
                new ParallelBlock(
                        outputs -> new NDList(keepOrThrow(outputs.get(0).head())
                                .add(outputs.get(1).head())),
                        List.of(new SequentialBlock().add(linear()).add(block(0)), linear()));
            case 16 -> new Residual(sequence(depth - 1));
            default -> new SequentialBlock().add(linear()).add(new Peeking());
        };
    }

    /** With {@code mul(0.5f)}, a collection could corrupt the gradients of the run without the agent. */
    private static NDArray half(NDArray beside) {
        return beside.getManager().create(0.5f);
    }

    private static Block remembered(List<Block> blocks, Block block) {
        blocks.add(block);
        return block;
    }

    /** DJL also calls a lambda to learn its output's shape, on a manager that it closes at once. */
    private NDArray keepOrThrow(NDArray x) {
        if (throwsOnce) {
            throwsOnce = false;
            throw new ArithmeticException("planned");
        }
        if (Stream.of(trainingThread.getStackTrace())
                .noneMatch(frame -> frame.getMethodName().equals("getOutputShapes"))) {
            kept.add(x);
        }
        return x;
    }

    private class Residual extends AbstractBlock {
        private final Block inner;

        Residual(Block inner) {
            this.inner = addChildBlock("inner", inner);
        }

        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList inputs, boolean training, PairList<String, Object> options) {
            NDArray result =
                    inner.forward(store, new NDList(inputs.head()), training).head();
            return new NDList(keepOrThrow(result.tanh()).add(inputs.head()));
        }

        @Override
        protected void initializeChildBlocks(NDManager manager, DataType type, Shape... shapes) {
            inner.initialize(manager, type, shapes);
        }

        @Override
        public Shape[] getOutputShapes(Shape[] shapes) {
            return shapes;
        }
    }

    /** Sees its input before any hook on a block does. */
    private final class Peeking extends Residual {
        Peeking() {
            super(linear());
        }

        @Override
        public NDList forward(ParameterStore store, NDList inputs, boolean training) {
            kept.add(inputs.head());
            return new NDList(inputs.head().mul(half(inputs.head())));
        }
    }
}
