package dev.headroom.programs;

import static dev.headroom.programs.Tiny.setUp;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.GradientCollector;

/**
 * Shows a fault in DJL on the CPU, with no agent involved. Multiplying by a Java number wraps it in a
 * direct buffer that nothing keeps reachable, although backward still reads it. After a garbage
 * collection between forward and backward the gradient is whatever the freed memory holds.
 *
 * <p>Usage: {@code GcBeforeBackward}. Each count is out of 10; a sound engine gives three zeros.
 */
public final class GcBeforeBackward {

    public static void main(String[] args) throws InterruptedException {
        setUp();
        System.out.printf(
                "RESULT name=GcBeforeBackward wrong_number_no_gc=%d wrong_array_gc=%d" + " wrong_number_gc=%d%n",
                wrong(true, false), wrong(false, true), wrong(true, true));
    }

    static int wrong(boolean byNumber, boolean collect) throws InterruptedException {
        int wrong = 0;
        for (int i = 0; i < 10; i++) {
            try (NDManager scope = NDManager.newBaseManager(Device.cpu(), "PyTorch");
                    GradientCollector collector = scope.getEngine().newGradientCollector()) {
                NDArray weight = scope.ones(new Shape(1));
                weight.setRequiresGradient(true);
                NDArray half = byNumber ? weight.mul(0.5f) : weight.mul(scope.create(0.5f));
                if (collect) {
                    System.gc();
                    Thread.sleep(20);
                }
                collector.backward(half);
                wrong += weight.getGradient().getFloat(0) == 0.5f ? 0 : 1;
            }
        }
        return wrong;
    }
}
