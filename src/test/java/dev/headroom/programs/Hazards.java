package dev.headroom.programs;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.engine.EngineException;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.SequentialBlock;
import ai.djl.training.GradientCollector;
import ai.djl.training.ParameterStore;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.concurrent.FutureTask;

/** Correct programs that a careless cure would break. Each prints what it computes. */
final class Hazards {
    private static final int SIZE = 4096;

    private Hazards() {}

    static void all() throws Exception {
        try (NDManager manager = NDManager.newBaseManager(Device.cpu())) {
            // First, since no thread closes anything early once another has listed arrays.
            print("midway", listedDuringAForward(manager.newSubManager()));
            print("view", viewOfDroppedArray(manager));
            print("graph", inputThatOnlyAutogradHas(manager));
            print("lent", pointerIntoDroppedArray(manager));
            print("closed", pointerIntoClosedArray(manager));
            print("own", applicationsOwnBuffer(manager));
            print("zero", gradientOfDroppedLeaf(manager));
            print("named", managerAsRegistry(manager.newSubManager()));
            print("decoded", nameFromAFile(manager.newSubManager()));
            print("listed", managerAsList(manager.newSubManager()));
            print("referents", softAndWeakCaches(manager));
            print("frame", viewOfDroppedArrayInOwnBuffer(manager));
            print("scope", arrayInScope(manager));
        }
        print("finalizer", managerOfDroppedModel());
    }

    private static void print(String name, float value) {
        System.out.println("RESULT " + name + " " + value);
    }

    /** Under cure=leaks, an allocation that can never succeed has all garbage freed first. */
    static void provokeSweeps(NDManager manager) {
        try {
            manager.create(new Shape(1L << 55));
        } catch (EngineException expected) {
            // What was freed is overwritten.
            for (int i = 0; i < 20; i++) {
                manager.create(new float[SIZE])
                        .add(manager.zeros(new Shape(SIZE)))
                        .close();
            }
        }
    }

    private static NDArray twos(NDManager manager) {
        float[] data = new float[SIZE];
        Arrays.fill(data, 2);
        return manager.create(data);
    }

    private static float viewOfDroppedArray(NDManager manager) {
        NDArray view = twos(manager).get("100:200");
        provokeSweeps(manager);
        return view.sum().getFloat();
    }

    private static float inputThatOnlyAutogradHas(NDManager manager) {
        NDArray weight = manager.ones(new Shape(SIZE));
        weight.setRequiresGradient(true);
        try (GradientCollector collector = manager.getEngine().newGradientCollector()) {
            NDArray loss = weight.mul(twos(manager)).sum();
            provokeSweeps(manager);
            collector.backward(loss);
        }
        return weight.getGradient().sum().getFloat();
    }

    private static float pointerIntoDroppedArray(NDManager manager) {
        FloatBuffer pointer = manager.full(new Shape(SIZE / 2, 2), 2f)
                .transpose()
                .toByteBuffer(true)
                .asFloatBuffer();
        provokeSweeps(manager);
        return pointer.get(0) + pointer.get(SIZE - 1);
    }

    /** DJL's buffer lives until the next collection, which programs get away with. */
    private static float pointerIntoClosedArray(NDManager manager) {
        FloatBuffer pointer;
        try (NDArray array = twos(manager)) {
            pointer = array.toByteBuffer(true).asFloatBuffer();
        }
        manager.create(new float[SIZE]);
        return pointer.get(0) + pointer.get(SIZE - 1);
    }

    private static float applicationsOwnBuffer(NDManager manager) {
        ByteBuffer own = manager.allocateDirect(4 * SIZE).putFloat(0, 7);
        manager.create(own, new Shape(SIZE), DataType.FLOAT32).close();
        provokeSweeps(manager);
        return own.getFloat(0);
    }

    private static float gradientOfDroppedLeaf(NDManager manager) {
        NDArray gradient = gradientOf(manager.ones(new Shape(8))).get("2:");
        provokeSweeps(manager);
        try (GradientCollector collector = manager.getEngine().newGradientCollector()) {
            collector.zeroGradients();
        }
        return gradient.sum().getFloat();
    }

    private static NDArray gradientOf(NDArray leaf) {
        leaf.setRequiresGradient(true);
        try (GradientCollector collector = leaf.getManager().getEngine().newGradientCollector()) {
            collector.backward(leaf.sum());
        }
        return leaf.getGradient();
    }

    /** Lists the arrays while another thread's forward waits to detach one. Returns how many of them are closed. */
    private static float listedDuringAForward(NDManager manager) throws InterruptedException {
        Block network = new SequentialBlock().add(Activation.reluBlock()).add(Activation.tanhBlock());
        NDList input = new NDList(manager.ones(new Shape(8)));
        network.initialize(manager, DataType.FLOAT32, new Shape(8));
        ParameterStore parameters = new ParameterStore(manager, false);
        Thread forwards = new Thread(() -> {
            while (!Thread.interrupted()) {
                network.forward(parameters, input, false);
            }
        });
        forwards.start();
        try {
            while (true) {
                synchronized (manager) {
                    if (Arrays.stream(forwards.getStackTrace())
                            .anyMatch(frame -> frame.getMethodName().equals("detachInternal"))) {
                        return manager.getManagedArrays().stream()
                                .filter(NDArray::isReleased)
                                .count();
                    }
                }
                Thread.sleep(1);
            }
        } finally {
            forwards.interrupt();
            forwards.join();
            manager.close();
        }
    }

    private static float managerAsRegistry(NDManager manager) {
        twos(manager).setName("table");
        provokeSweeps(manager);
        return manager.getManagedArrays().stream()
                .filter(array -> "table".equals(array.getName()))
                .count();
    }

    private static float nameFromAFile(NDManager manager) {
        for (NDList.Encoding encoding : NDList.Encoding.values()) {
            try (NDArray table = twos(manager)) {
                table.setName("table");
                NDList.decode(manager, new NDList(table).encode(encoding));
            }
        }
        provokeSweeps(manager);
        return manager.getManagedArrays().stream()
                .filter(array -> "table".equals(array.getName()))
                .count();
    }

    private static float managerAsList(NDManager manager) {
        int before = manager.getManagedArrays().size();
        twos(manager.newSubManager());
        provokeSweeps(manager.getParentManager());
        return manager.getManagedArrays().size() - before;
    }

    private static float softAndWeakCaches(NDManager manager) {
        Reference<NDArray> soft = new SoftReference<>(twos(manager));
        Reference<NDArray> weak = new WeakReference<>(twos(manager));
        provokeSweeps(manager);
        return soft.get().getFloat(0) + weak.get().getFloat(0);
    }

    private static float viewOfDroppedArrayInOwnBuffer(NDManager manager) {
        float[] data = new float[SIZE];
        Arrays.fill(data, 2);
        NDArray view = Bystanders.inOwnBuffer(manager, data).get(":100");
        provokeSweeps(manager);
        provokeSweeps(manager);
        return view.sum().getFloat();
    }

    private static float arrayInScope(NDManager manager) {
        try (NDScope scope = new NDScope()) {
            scope.suppressNotUsedWarning();
            NDArray sum = twos(manager).add(1);
            provokeSweeps(manager);
            return sum.mean().getFloat();
        }
    }

    /** The model's finalizer would close the manager, and a program with few collections never sees that. */
    private static float managerOfDroppedModel() throws InterruptedException {
        NDManager manager = Model.newInstance("dropped").getNDManager();
        for (int i = 0; i < 12; i++) {
            manager.ones(Net.mebibytes(16));
            Thread.sleep(5);
        }
        return manager.ones(new Shape(3)).sum().getFloat();
    }

    /** Compiled code drops an operand once it has its handle. glibc unmaps tensors of this size, so a late read crashes. */
    static void race() throws Exception {
        try (NDManager manager = NDManager.newBaseManager(Device.cpu())) {
            for (int i = 0; i < 15_000; i++) {
                compute(manager, 2);
            }
            FutureTask<?> work = Tasks.start("work", () -> {
                float sum = 0;
                for (int i = 0; i < 12; i++) {
                    sum += compute(manager, 9 << 20);
                }
                print("race", sum);
                return null;
            });
            while (!work.isDone()) {
                provokeSweeps(manager);
                Thread.sleep(10);
            }
            work.get();
        }
    }

    private static float compute(NDManager manager, int size) {
        try (NDManager scope = manager.newSubManager()) {
            return scope.ones(new Shape(size)).log().exp().clip(0, 2).max().getFloat();
        }
    }
}
