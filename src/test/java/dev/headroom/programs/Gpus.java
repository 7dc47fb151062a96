package dev.headroom.programs;

import static dev.headroom.programs.Scenario.fixed;

import ai.djl.Device;
import ai.djl.engine.EngineException;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Block;
import ai.djl.pytorch.jni.JniUtils;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.EasyTrain;
import ai.djl.training.dataset.Batch;
import ai.djl.training.loss.Loss;
import ai.djl.translate.Batchifier;
import com.sun.jna.Function;
import com.sun.jna.Memory;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.util.HashSet;
import java.util.Set;

/** For the null GPU. */
final class Gpus {
    private Gpus() {}

    /** The allocator's own counters in libtorch 2.7.1, read without the agent. */
    private static Memory stats(int device) {
        Memory stats = new Memory(4096);
        allocatorMethod(19).invokeVoid(new Object[] {stats, allocator(), device});
        return stats;
    }

    private static void resetPeaks(int device) {
        allocatorMethod(21).invokeVoid(new Object[] {allocator(), device});
    }

    private static Function allocatorMethod(int slot) {
        return Function.getFunction(allocator().getPointer(0).getPointer(slot * 8L));
    }

    private static Pointer allocator() {
        return NativeLibrary.getInstance(System.getenv("PYTORCH_LIBRARY_PATH") + "/libc10_cuda.so")
                .getGlobalVariableAddress("_ZN3c104cuda20CUDACachingAllocator9allocatorE")
                .getPointer(0);
    }

    /** Prints the allocator's peak after each step. It resets that as steps 3 and 4 begin, and after the spike of step 5. */
    static void readsPeaks() {
        int[] spikes = {512, 100, 50, 201, 300};
        try (Net net = new Net(256, 1)) {
            for (int step = 1; step <= spikes.length; step++) {
                if (step == 3 || step == 4) {
                    resetPeaks(0);
                }
                Cudnn.tryScratch(spikes[step - 1]);
                if (step == 5) {
                    resetPeaks(0);
                }
                net.train(1, 63);
                System.out.println("RESULT " + stats(0).getLong(392));
            }
        }
    }

    private static void printTruth(int step, int device) {
        Memory stats = stats(device);
        System.out.printf(
                "TRUTH %d cuda:%d %d %d %d%n",
                step, device, stats.getLong(384), stats.getLong(480), stats.getLong(672));
    }

    static void twoDevices() {
        Device[] devices = {Device.gpu(0), Device.gpu(2)};
        try (Net net = new Net(512, Net.mlp(512, 2), new DefaultTrainingConfig(Loss.l1Loss()).optDevices(devices))) {
            for (int step = 1; step <= 12; step++) {
                NDManager scope = net.scope();
                int rows = 250 << step % 3;
                try (Batch batch = new Batch(
                        scope,
                        new NDList(net.input(scope, rows)),
                        new NDList(net.input(scope, rows)),
                        rows,
                        Batchifier.STACK,
                        Batchifier.STACK,
                        0,
                        0)) {
                    EasyTrain.trainBatch(net.trainer, batch);
                    net.trainer.step();
                    printTruth(step, 0);
                    printTruth(step, 2);
                }
            }
        }
    }

    static void withoutTrainer() {
        Steps.withoutTrainer(step -> printTruth(step, 0));
    }

    /** Slow enough for NVML to have been asked. */
    static void slowSteps() throws InterruptedException {
        try (Net net = new Net(256, 1)) {
            for (int step = 0; step < 20; step++) {
                net.train(1, fixed ? 1024 : 32_768);
                Thread.sleep(100);
            }
        }
    }

    /** For 1 GiB. Small tensors that stay are cut from one large cached segment. */
    static void pinnedSegment() {
        try (Net net = new Net(256, 1)) {
            net.train(5, 64);
            NDManager owner = net.trainer.getManager();
            owner.zeros(Net.mebibytes(800)).close();
            NDList used = new NDList(owner.zeros(Net.mebibytes(16))); // CULPRIT pinnedSegment
            try (NDManager scratch = net.scope()) {
                for (int i = 0; i < 48; i++) {
                    used.add((i % 8 == 7 ? owner : scratch).zeros(Net.mebibytes(16))); // CULPRIT pinnedSegment
                }
            }
            net.train(10, 64);
            owner.zeros(Net.mebibytes(300)).close();
        }
    }

    static void harmlessCache() {
        try (Net net = new Net(256, 1)) {
            net.train(5, 512);
            net.trainer.getManager().zeros(Net.mebibytes(800)).close();
            net.train(20, 4096);
        }
    }

    static void growingBatches() {
        try (Net net = new Net(512, 1)) {
            for (int step = 1; step <= 50; step++) {
                net.train(1, 10_000 + 1100 * (fixed ? 50 : step));
            }
        }
    }

    static void leakUntilFull() {
        try (Net net = new Net(256, 1)) {
            while (true) {
                net.train(1, 512);
                Shape shape = Net.mebibytes(Integer.getInteger("leak", 3));
                net.model.getNDManager().zeros(shape); // CULPRIT leakUntilFull
                if (Integer.getInteger("secondLeak", 0) > 0) {
                    net.model.getNDManager().ones(Net.mebibytes(Integer.getInteger("secondLeak")));
                }
            }
        }
    }

    static void batchTooLarge() {
        try (Net net = new Net(256, 2)) {
            net.train(5, 512);
            try {
                net.train(1, fixed ? 4096 : 200_000);
            } catch (EngineException e) {
                System.out.println("RESULT caught " + e.getMessage().startsWith("CUDA out of memory") + " "
                        + e.getSuppressed().length);
            }
            net.train(5, 512);
        }
    }

    static void fitOnTwoDevices() throws Exception {
        try (Net net = new Net(16, Net.mlp(16, 1), new DefaultTrainingConfig(Loss.l1Loss()).optDevices(new Device[] {
                    Device.gpu(0), Device.gpu(1)
                }))) {
            EasyTrain.fit(net.trainer, 1, net.dataset(100, 8), null);
        }
    }

    /** For 1 GiB with expandable segments. What stays is spread over the pages of what passes, or made before it. */
    static void pinnedPages() {
        try (Net net = new Net(256, 1)) {
            net.train(5, 64);
            NDList used = new NDList();
            try (NDManager scratch = net.scope()) {
                for (int i = 0; i < 400; i++) {
                    NDManager owner = (fixed ? i < 50 : i % 8 == 0) ? net.trainer.getManager() : scratch;
                    used.add(owner.zeros(Net.mebibytes(2))); // CULPRIT pinnedPages
                }
            }
            net.train(10, 64);
            net.trainer.getManager().zeros(Net.mebibytes(300)).close();
        }
    }

    static void cacheAfterClose() throws InterruptedException {
        try (NDManager manager = NDManager.newBaseManager()) {
            manager.zeros(Net.mebibytes(600));
        }
        if (fixed) {
            JniUtils.emptyCudaCache();
        }
        Thread.sleep(1500);
    }

    /** Stands in for cuDNN's benchmark, which the null GPU lacks: the first forward of each shape takes all that it can. */
    static void search() {
        Set<Shape> searched = new HashSet<>();
        Block block = Net.mlp(256, 1).addSingleton(x -> {
            if (x.getShape().get(0) > 1 && searched.add(x.getShape())) {
                x.getManager().zeros(Net.mebibytes(950)).close();
            }
            return x;
        });
        try (Net net = new Net(256, block, new DefaultTrainingConfig(Loss.l1Loss()))) {
            net.train(5, 64);
            net.train(5, 128);
        }
    }
}
