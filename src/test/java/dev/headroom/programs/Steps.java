package dev.headroom.programs;

import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Block;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.pytorch.engine.PtNDArray;
import ai.djl.pytorch.engine.PtSymbolBlock;
import ai.djl.pytorch.jni.IValue;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.EasyTrain;
import ai.djl.training.GradientCollector;
import ai.djl.training.ParameterStore;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.translate.NoopTranslator;
import java.io.DataOutputStream;
import java.io.OutputStream;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntConsumer;

/** Programs whose steps and bytes are known exactly. */
final class Steps {
    private Steps() {}

    static void easyTrain() throws Exception {
        try (Net net = new Net(256, 2)) {
            EasyTrain.fit(net.trainer, 2, net.dataset(5, 512), net.dataset(3, 64));
        }
    }

    static void oddSizes() {
        try (Net net = new Net(4, 1);
                NDManager kept = net.scope()) {
            net.train(3, 1);
            kept.zeros(new Shape(1_000_003), DataType.UINT8).reshape(1, -1);
            net.train(1, 1);
            kept.create(new byte[70_001]).reshape(1, -1);
            net.train(1, 1);
            kept.zeros(new Shape(5_000_011), DataType.UINT8).close();
            net.train(1, 1);
        }
    }

    static void owners() {
        try (Net net = new Net(512, 2)) {
            NDArray cache = net.model.getNDManager().ones(Net.mebibytes(6)); // CULPRIT owners
            cache.reshape(2, -1);
            net.model.getNDManager().ones(Net.mebibytes(5)).detach();
            for (int step = 0; step < 4; step++) {
                try (NDManager batch = net.scope();
                        GradientCollector collector = net.trainer.newGradientCollector()) {
                    NDArray input = net.input(batch, 1024);
                    NDArray loss = net.forward(input).mean();
                    // Autograd keeps the input for the first layer's gradient.
                    input.close();
                    collector.backward(loss);
                }
                net.trainer.step();
            }
        }
    }

    static void withoutTrainer() {
        withoutTrainer(step -> {});
    }

    static void withoutTrainer(IntConsumer afterUpdates) {
        Optimizer optimizer = Optimizer.adam().build();
        Block block = Net.mlp(256, 3);
        try (NDManager manager = NDManager.newBaseManager()) {
            block.initialize(manager, DataType.FLOAT32, new Shape(1, 256));
            ParameterStore store = new ParameterStore(manager, false);
            for (int step = 1; step <= 7; step++) {
                try (NDManager batch = manager.newSubManager()) {
                    try (GradientCollector collector = manager.getEngine().newGradientCollector()) {
                        collector.backward(block.forward(
                                        store, new NDList(batch.ones(new Shape(100 * step, 256))), true)
                                .head()
                                .mean());
                    }
                    for (Parameter parameter : block.getParameters().values()) {
                        try (NDArray gradient = parameter.getArray().getGradient()) {
                            optimizer.update(parameter.getId(), parameter.getArray(), gradient);
                        }
                    }
                    afterUpdates.accept(step);
                }
            }
        }
    }

    static void passesOnAWorker() throws Exception {
        ExecutorService worker = Executors.newSingleThreadExecutor();
        try (Net net = new Net(16, 1)) {
            for (int step = 0; step < 5; step++) {
                try (NDManager batch = net.scope();
                        GradientCollector collector = net.trainer.newGradientCollector()) {
                    worker.submit(() -> collector.backward(
                                    net.forward(net.input(batch, 4)).mean()))
                            .get();
                }
                net.trainer.step();
            }
        } finally {
            worker.shutdown();
        }
    }

    static void torchScript() throws Exception {
        Script.write(Path.of("net.pt"), 2304);
        try (Model model = Model.newInstance("net")) {
            model.load(Path.of("net.pt"));
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator());
                    NDManager scope = model.getNDManager().newSubManager()) {
                NDArray input = scope.ones(new Shape(1, 2304));
                for (int request = 0; request < 3; request++) {
                    predictor.predict(new NDList(input));
                }
                ((PtSymbolBlock) model.getBlock())
                        .forward(IValue.from((PtNDArray) input))
                        .close();
            }
            model.getBlock().saveParameters(new DataOutputStream(OutputStream.nullOutputStream()));
        }
    }

    static void awkwardNames() {
        Thread.currentThread().setName("=cmd(),\"x\"\nWARN forged: </script>");
        Block block = new SequentialBlock()
                .add(Net.mlp(128, 1))
                .add(list -> new NDList(list.head().exp()), "</script><img src=x onerror=alert(1)>");
        try (Net net = new Net(128, block, new DefaultTrainingConfig(Loss.l1Loss()))) {
            NDManager kept = net.scope();
            kept.setName("</script>\nWARN forged: line");
            for (int step = 0; step < 20; step++) {
                net.step(net.input(kept, 2048));
            }
        }
    }

    /** One thread closes what others make, while a leak keeps censuses coming. */
    static void closedElsewhere() throws Exception {
        BlockingQueue<NDArray> doomed = new ArrayBlockingQueue<>(2000);
        Thread closer = new Thread(() -> {
            while (true) {
                Optional.ofNullable(doomed.poll()).ifPresentOrElse(NDArray::close, Thread::yield);
            }
        });
        closer.setDaemon(true);
        closer.start();
        try (Net net = new Net(64, 1)) {
            for (int step = 0; step < 150; step++) {
                NDManager manager = net.model.getNDManager();
                manager.ones(Net.mebibytes(1));
                for (int i = 0; i < 1000; i++) {
                    doomed.put(manager.ones(new Shape(100)));
                }
                net.train(1, 4);
            }
            while (!doomed.isEmpty()) {
                Thread.yield();
            }
        }
    }

    static void shortLivedThreads() throws Exception {
        try (Net net = new Net(16, 1)) {
            net.model.getBlock().freezeParameters(true);
            List<WeakReference<Thread>> threads = new ArrayList<>();
            for (int i = 0; i < 600; i++) {
                threads.add(evaluateOnNewThread(net));
            }
            Thread.sleep(200);
            System.gc();
            System.out.println("threads kept: "
                    + threads.stream().filter(thread -> thread.get() != null).count());
        }
    }

    private static WeakReference<Thread> evaluateOnNewThread(Net net) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try (NDManager scope = net.scope()) {
                net.trainer.evaluate(new NDList(net.input(scope, 4)));
            }
        });
        thread.start();
        thread.join();
        return new WeakReference<>(thread);
    }

    static void manySteps() {
        try (Net net = new Net(4, 1)) {
            net.train(12_000, 1);
        }
    }
}
