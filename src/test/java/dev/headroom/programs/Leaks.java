package dev.headroom.programs;

import static dev.headroom.programs.Scenario.fixed;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Parameter;
import ai.djl.training.EasyTrain;
import ai.djl.training.GradientCollector;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.Dataset;
import ai.djl.translate.NoopTranslator;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Ways to leak tensors. A CULPRIT comment names the scenario whose warning must lead with that line. */
final class Leaks {
    private Leaks() {}

    static void inputOnModelManager() {
        try (Net net = new Net(128, 3)) {
            for (int step = 0; step < 60; step++) {
                try (NDManager batch = net.scope()) {
                    NDManager owner = fixed ? batch : net.model.getNDManager();
                    NDArray input = owner.ones(new Shape(768, 128)); // CULPRIT inputOnModelManager
                    net.step(input);
                }
            }
        }
    }

    static void attachedToTrainer() {
        try (Net net = new Net(128, 1)) {
            for (int step = 0; step < 80; step++) {
                try (NDManager batch = net.scope()) {
                    NDArray input = net.input(batch, 2048);
                    net.step(input);
                    input.attach(fixed ? batch : net.trainer.getManager()); // CULPRIT attachedToTrainer
                }
            }
        }
    }

    static void unclosedBatches() throws Exception {
        try (Net net = new Net(128, 4)) {
            Dataset data = net.dataset(20, 1024);
            for (int epoch = 0; epoch < 4; epoch++) {
                for (Batch batch : net.trainer.iterateDataset(data)) { // CULPRIT unclosedBatches
                    EasyTrain.trainBatch(net.trainer, batch);
                    net.trainer.step();
                    if (fixed) {
                        batch.close();
                    }
                }
            }
        }
    }

    static void unclosedManagers() {
        try (Net net = new Net(128, 2)) {
            for (int step = 0; step < 40; step++) {
                NDManager batch = net.trainer.getManager().newSubManager(); // CULPRIT unclosedManagers
                net.step(net.input(batch, 1024));
                if (fixed) {
                    batch.close();
                }
            }
        }
    }

    static void detachedPerRequest() throws Exception {
        try (Net net = new Net(256, 1);
                Predictor<NDList, NDList> predictor = net.model.newPredictor(new NoopTranslator())) {
            for (int request = 0; request < 100; request++) {
                try (NDManager scope = net.scope()) {
                    NDArray answer =
                            predictor.predict(new NDList(net.input(scope, 512))).head();
                    answer.detach(); // CULPRIT detachedPerRequest
                    if (fixed) {
                        answer.close();
                    }
                }
            }
        }
    }

    static void plainLoop() {
        try (NDManager manager = NDManager.newBaseManager()) {
            NDArray state = manager.ones(Net.mebibytes(2));
            for (int i = 0; i < 200; i++) {
                try (NDScope scope = fixed ? new NDScope() : null) {
                    state.addi(state.cos()); // CULPRIT plainLoop
                }
            }
        }
    }

    static void optimizerStatePerTrial() {
        for (int trial = 0; trial < 10; trial++) {
            try (NDScope scope = fixed ? new NDScope() : null;
                    Net net = new Net(1024, 2)) {
                for (int step = 0; step < 20; step++) {
                    try (NDManager batch = net.scope();
                            GradientCollector collector = net.trainer.newGradientCollector()) {
                        collector.backward(net.forward(net.input(batch, 1)).mean());
                    }
                    net.trainer.step(); // CULPRIT optimizerStatePerTrial
                }
            }
        }
    }

    static void repeatedLoad() throws Exception {
        try (Net source = new Net(1024, 2);
                Model model = Model.newInstance("net")) {
            source.model.save(Path.of("."), "net");
            model.setBlock(Net.mlp(1024, 2));
            for (int round = 0; round < 16; round++) {
                if (fixed) {
                    model.getBlock().clear();
                }
                model.load(Path.of("."), "net"); // CULPRIT repeatedLoad
                try (NDManager scope = source.scope();
                        Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                    predictor.predict(new NDList(source.input(scope, 1)));
                }
            }
        }
    }

    /** Each step's graph is linked to the state that came before, and no backward ever runs through those links. */
    static void carriedState() {
        try (Net net = new Net(128, 1)) {
            NDArray weight = net.model.getBlock().getParameters().valueAt(1).getArray();
            NDArray state = net.input(net.trainer.getManager(), 2048);
            for (int step = 0; step < 80; step++) {
                try (NDManager batch = net.scope();
                        GradientCollector collector = net.trainer.newGradientCollector()) {
                    state.attach(batch);
                    state = state.mul(weight).tanh();
                    state = fixed ? state.stopGradient() : state;
                    state.attach(net.trainer.getManager()); // CULPRIT carriedState

                    collector.backward(net.forward(net.input(batch, 8)).mean());
                }
                net.trainer.step();
            }
        }
    }

    /** For a GPU. */
    static void readBack() {
        try (Net net = new Net(1024, 1)) {
            NDArray weight = net.model.getBlock().getParameters().valueAt(0).getArray();
            for (int step = 0; step < 30; step++) {
                net.train(1, 8);
                try (NDScope scope = fixed ? new NDScope() : null) {
                    weight.toFloatArray(); // CULPRIT readBack
                }
            }
        }
    }

    static void gradientWrappers() {
        try (Net net = new Net(512, 2)) {
            for (int step = 0; step < 80; step++) {
                net.train(1, 4);
                for (Parameter parameter : net.model.getBlock().getParameters().values()) {
                    NDArray gradient = parameter.getArray().getGradient(); // CULPRIT gradientWrappers
                    if (fixed) {
                        gradient.close();
                    }
                }
            }
        }
    }

    static void unclosedPredictors() throws Exception {
        List<Predictor<NDList, NDList>> kept = new ArrayList<>();
        try (Net net = new Net(16, 1)) {
            for (int request = 0; request < 300; request++) {
                var predictor = net.model.newPredictor(new NoopTranslator()); // CULPRIT unclosedPredictors
                kept.add(predictor);
                try (NDManager scope = net.scope()) {
                    predictor.predict(new NDList(net.input(scope, 1)));
                }
                if (fixed) {
                    predictor.close();
                }
            }
        }
    }

    static void droppedModels() {
        for (int version = 0; version < 16; version++) {
            Net net = new Net(1024, 2);
            try (NDManager request = net.scope()) {
                net.trainer.evaluate(new NDList(net.input(request, 1)));
            }
            if (fixed) {
                net.close();
            }
        }
    }

    /** The pool's thread runs none of the program's own code. */
    static void methodReference() throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor();
        try (NDManager manager = NDManager.newBaseManager()) {
            NDArray input = manager.ones(Net.mebibytes(1));
            for (int i = 0; i < 200; i++) {
                pool.submit((Callable<NDArray>) input::tanh).get();
            }
        } finally {
            pool.shutdown();
        }
    }

    /** For a GPU. */
    static void movedToHost() {
        try (Net net = new Net(1024, 1)) {
            NDArray weight = net.model.getBlock().getParameters().valueAt(0).getArray();
            for (int step = 0; step < 30; step++) {
                net.train(1, 8);
                NDArray copy = weight.toDevice(Device.cpu(), true); // CULPRIT movedToHost
                if (fixed) {
                    copy.close();
                }
            }
        }
    }

    private static NDArray noise(NDManager manager) {
        return manager.randomNormal(Net.mebibytes(2));
    }

    /** The helper's first caller is tidy. */
    static void throughAHelper() {
        try (Net net = new Net(64, 2);
                NDManager lasting = NDManager.newBaseManager()) {
            for (int step = 0; step < 20; step++) {
                noise(lasting).close();
                noise(lasting); // CULPRIT throughAHelper
                net.train(1, 8);
            }
        }
    }

    static void thenIdles() throws InterruptedException {
        NDManager manager = NDManager.newBaseManager();
        manager.ones(new Shape(1024, 1024));
        for (int i = 0; i < 800; i++) {
            manager.ones(new Shape(128, 128));
        }
        System.out.println("idle");
        Thread.sleep(Long.MAX_VALUE);
    }
}
