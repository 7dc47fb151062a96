package dev.headroom.programs;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.translate.Batchifier;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslatorContext;
import java.util.ArrayDeque;
import java.util.Deque;

/** Leaks of arrays that the program does use again, so that closing them with their step would break it. */
final class Carried {
    private static final Shape SIZE = Net.mebibytes(1);

    private Carried() {}

    static void hiddenState() {
        try (Net net = new Net(16, 1)) {
            NDArray state = net.model.getNDManager().ones(SIZE);
            for (int step = 0; step < 60; step++) {
                try (NDManager batch = net.scope()) {
                    NDArray next = batch.ones(SIZE).add(state);
                    next.attach(net.model.getNDManager()); // CULPRIT hiddenState
                    if (Scenario.fixed) {
                        state.close();
                    }
                    state = next;
                    net.step(net.input(batch, 4));
                }
            }
        }
    }

    static void movingAverage() {
        try (Net net = new Net(16, 1)) {
            NDArray average = net.model.getNDManager().ones(SIZE);
            for (int step = 0; step < 60; step++) {
                try (NDArray old = Scenario.fixed ? average : null) {
                    average = average.tanh(); // CULPRIT movingAverage
                }
                net.train(1, 4);
            }
        }
    }

    static void previousFrame() {
        try (Net net = new Net(16, 1)) {
            NDArray previous = null;
            for (int step = 0; step < 60; step++) {
                if (previous != null) {
                    previous.addi(previous);
                }
                if (previous != null && Scenario.fixed) {
                    previous.close();
                }
                previous = net.model.getNDManager().ones(SIZE); // CULPRIT previousFrame
                net.train(1, 4);
            }
        }
    }

    static void window() {
        Deque<NDArray> frames = new ArrayDeque<>();
        try (Net net = new Net(16, 1)) {
            for (int step = 0; step < 80; step++) {
                frames.add(net.model.getNDManager().ones(SIZE)); // CULPRIT window
                frames.getFirst().addi(frames.getLast());
                if (frames.size() > 3 && Scenario.fixed) {
                    frames.remove().close();
                } else if (frames.size() > 3) {
                    frames.remove();
                }
                net.train(1, 4);
            }
        }
    }

    static void trainersOfOneModel() {
        try (Model model = Model.newInstance("net")) {
            model.setBlock(Net.mlp(1024, 2));

            if (Scenario.fixed) {
                model.getBlock().initialize(model.getNDManager(), DataType.FLOAT32, new Shape(1, 1024));
            }
            NDList losses = new NDList();
            for (int round = 0; round < 10; round++) {
                try (NDScope scope = Scenario.fixed ? new NDScope() : null;
                        Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()))) {
                    trainer.initialize(new Shape(1, 1024));
                    for (int step = 0; step < 8; step++) {
                        try (NDManager batch = trainer.getManager().newSubManager();
                                GradientCollector collector = trainer.newGradientCollector()) {
                            collector.backward(trainer.forward(new NDList(batch.randomNormal(new Shape(1, 1024))
                                            .mul(1e-4f)))
                                    .head()
                                    .mean());
                        }
                        trainer.step(); // CULPRIT trainersOfOneModel
                    }
                    losses.add(model.getNDManager().create(round));
                    NDScope.unregister(losses);
                }
            }
            losses.forEach(NDArray::getInt);
        }
    }

    /** For a GPU. Splitting a batch copies it to the device. */
    static void splitOnEachStep() {
        try (Net net = new Net(16, 1);
                NDManager host = NDManager.newBaseManager(Device.cpu())) {
            NDArray data = Scenario.fixed ? host.ones(SIZE).toDevice(Device.gpu(), false) : host.ones(SIZE);
            Batch whole = new Batch(
                    data.getManager(), new NDList(data), new NDList(), 1, Batchifier.STACK, Batchifier.STACK, 0, 0);
            for (int step = 0; step < 60; step++) {
                whole.split(new Device[] {Device.gpu()}, false); // CULPRIT splitOnEachStep
                net.train(1, 4);
            }
        }
    }

    /** The line that leaks also makes Adam's state. */
    static void updateByHand() {
        try (Net net = new Net(16, 1)) {
            Optimizer adam = Optimizer.adam().build();
            NDArray weight = net.model.getNDManager().ones(SIZE);
            NDArray gradient = net.model.getNDManager().ones(SIZE);
            for (int step = 0; step < 60; step++) {
                if (Scenario.fixed) {
                    try (NDArray copy = gradient.duplicate()) {
                        adam.update("weight", weight, copy);
                    }
                } else {
                    adam.update("weight", weight, gradient.duplicate()); // CULPRIT updateByHand
                }
                try (NDManager batch = net.scope()) {
                    net.trainer.evaluate(new NDList(net.input(batch, 4)));
                }
            }
        }
    }

    /** The array that is called on outlives the request, and so does its manager. */
    static void centredRequests() throws Exception {
        try (Net net = new Net(16, 1)) {
            NDArray mean = net.model.getNDManager().ones(new Shape(16384, 16));
            NoopTranslator centring = new NoopTranslator() {
                @Override
                public NDList processInput(TranslatorContext ctx, NDList input) {
                    NDArray centred = mean.sub(input.head()); // CULPRIT centredRequests
                    if (Scenario.fixed) {
                        centred.attach(ctx.getNDManager());
                    }
                    return new NDList(centred);
                }

                @Override
                public NDList processOutput(TranslatorContext ctx, NDList output) {
                    return new NDList();
                }
            };
            try (Predictor<NDList, NDList> predictor = net.model.newPredictor(centring)) {
                NDList row = new NDList(net.input(net.model.getNDManager(), 1));
                for (int request = 0; request < 100; request++) {
                    predictor.predict(row);
                }
            }
        }
    }
}
