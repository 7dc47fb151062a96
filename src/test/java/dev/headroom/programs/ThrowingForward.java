package dev.headroom.programs;

import static dev.headroom.programs.Tiny.COLUMNS;
import static dev.headroom.programs.Tiny.ROWS;
import static dev.headroom.programs.Tiny.mix;
import static dev.headroom.programs.Tiny.newTrainer;
import static dev.headroom.programs.Tiny.setUp;
import static dev.headroom.programs.Tiny.step;

import ai.djl.Model;
import ai.djl.engine.EngineException;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractBlock;
import ai.djl.nn.Block;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.ParameterStore;
import ai.djl.training.Trainer;
import ai.djl.util.PairList;
import java.util.Random;

/**
 * A nested block fails on some steps and the application carries on. Every 20 steps there is one
 * each of: a RuntimeException, an Error, a failure in native code, a failure swallowed by the parent
 * block (that step completes), and a failure during evaluation. What is caught must be the very
 * object that was thrown, with nothing added to it.
 *
 * <p>Usage: {@code ThrowingForward [steps=1000]}
 */
public final class ThrowingForward {

    enum Fault {
        NONE,
        EXCEPTION,
        ERROR,
        NATIVE,
        SWALLOWED
    }

    static final class PlannedError extends Error {
        private static final long serialVersionUID = 1L;
    }

    static Fault fault = Fault.NONE;
    static Throwable thrown;
    static int swallowed;

    static final class Faulty extends AbstractBlock {
        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList in, boolean training, PairList<String, Object> extra) {
            NDArray active = in.head().tanh();
            try {
                switch (fault) {
                    case NONE:
                        return new NDList(active);
                    case ERROR:
                        throw new PlannedError();
                    case NATIVE:
                        return new NDList(active.matMul(active.getManager().ones(new Shape(3, 3))));
                    default:
                        throw new IllegalStateException("planned");
                }
            } catch (RuntimeException | PlannedError e) {
                thrown = e;
                throw e;
            }
        }

        @Override
        public Shape[] getOutputShapes(Shape[] in) {
            return in;
        }
    }

    static final class Parent extends AbstractBlock {
        private final Block child = addChildBlock("faulty", new Faulty());

        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList in, boolean training, PairList<String, Object> extra) {
            try {
                return child.forward(store, in, training);
            } catch (IllegalStateException e) {
                if (fault != Fault.SWALLOWED) {
                    throw e;
                }
                check(e);
                swallowed++;
                return in;
            }
        }

        @Override
        protected void initializeChildBlocks(NDManager manager, DataType type, Shape... in) {
            child.initialize(manager, type, in);
        }

        @Override
        public Shape[] getOutputShapes(Shape[] in) {
            return in;
        }
    }

    public static void main(String[] args) {
        int steps = args.length > 0 ? Integer.parseInt(args[0]) : 1000;
        setUp();
        long sum = 0;
        int completed = 0;
        int failed = 0;
        int failedNative = 0;
        int failedEvaluations = 0;
        try (Model model = Model.newInstance("throwing", "PyTorch")) {
            model.setBlock(new SequentialBlock()
                    .add(Linear.builder().setUnits(32).build())
                    .add(new Parent())
                    .add(Linear.builder().setUnits(1).build()));
            try (Trainer trainer = newTrainer(model)) {
                Random random = new Random(1);
                for (int i = 0; i < steps; i++) {
                    // Step 0 fails too: the first forward of the process never returns.
                    fault = i % 4 == 0 ? Fault.values()[(i / 4 + 1) % 5] : Fault.NONE;
                    try {
                        sum = mix(sum, step(trainer, random));
                        completed++;
                    } catch (RuntimeException | PlannedError e) {
                        check(e);
                        failed++;
                        failedNative += e instanceof EngineException ? 1 : 0;
                    }
                    if (i % 20 == 19) {
                        fault = Fault.EXCEPTION;
                        try (NDManager scope = trainer.getManager().newSubManager()) {
                            trainer.evaluate(new NDList(scope.ones(new Shape(ROWS, COLUMNS))));
                        } catch (IllegalStateException e) {
                            check(e);
                            failedEvaluations++;
                        }
                    }
                }
            }
        }
        System.out.printf(
                "RESULT name=ThrowingForward checksum=%016x attempts=%d steps=%d failed=%d"
                        + " failed_native=%d swallowed=%d failed_evaluations=%d%n",
                sum, steps, completed, failed, failedNative, swallowed, failedEvaluations);
    }

    static void check(Throwable caught) {
        if (caught != thrown || caught.getSuppressed().length > 0 || caught.getCause() != null) {
            throw new AssertionError("not the throwable that the block threw", caught);
        }
        thrown = null;
    }
}
