package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.NativeCures;
import dev.headroom.probe.Probes;
import dev.headroom.support.Faults;
import dev.headroom.support.Reflect;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Cure;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Closes the arrays that DJL's own blocks make in a forward, once their block has returned without them. Autograd keeps what it
 * needs by itself. An array that any other code has seen is left to the sweep.
 */
public final class ActivationCure {
    final Savings savings;

    private final Engine engine;
    private final Probes probes;
    private final ExactAllocators allocators;
    private final Findable findable;
    private final ReviewedBlocks reviewed;
    private final Class<?> store;
    private final Class<?> list;
    private final Field manager;
    private final Field resources;
    private final Field uid;
    private final ThreadLocal<Forwards> forwards = ThreadLocal.withInitial(Forwards::new);
    private final AtomicLong mostInAForward = new AtomicLong();

    /** The threads that have listed arrays. Such a list may have another thread's in it, which must then stay open. */
    private final Set<Thread> listers = Collections.newSetFromMap(Collections.synchronizedMap(new WeakHashMap<>()));

    private volatile boolean hasListers;

    /** Finds an array on its manager. A reference to it would keep a sweep from closing it sooner. */
    private record Result(AtomicReference<?> cell, Object manager, Object uid) {}

    /** One block's forward, or other code inside one. */
    private static final class Call {
        final List<Result> results = new ArrayList<>();
        final @Nullable Call outer;
        ReviewedBlocks.Body body = ReviewedBlocks.Body.UNKNOWN;

        Call(@Nullable Call outer) {
            this.outer = outer;
        }
    }

    /** One thread's. */
    private static final class Forwards {
        @Nullable
        Call innermost;

        /** In the outermost forward: how many arrays have freed memory, and how much on each manager. */
        int closed;

        final IdentityHashMap<Object, Long> freed = new IdentityHashMap<>(2);
    }

    ActivationCure(Engine engine, Probes probes, Findable findable, Cures.Listener listener) {
        this.engine = engine;
        this.probes = probes;
        allocators = (ExactAllocators) probes.allocators();
        this.findable = findable;
        reviewed = new ReviewedBlocks(engine);
        store = engine.type("training.ParameterStore");
        list = engine.type("ndarray.NDList");
        manager = Reflect.field(engine.array, "manager");
        resources = Reflect.field(engine.manager, "resources");
        uid = Reflect.field(engine.array, "uid");
        savings = new Savings(
                Cure.ACTIVATIONS,
                listener,
                (count, size) -> "closes intermediate results as their blocks return, which frees up to "
                        + Sizes.format(mostInAForward.get()) + " in a forward");
    }

    /** For a block's forward, and for code in one whose arrays are to last, as the copies of parameters are. */
    public void callStarted() {
        Forwards thread = forwards.get();
        thread.innermost = new Call(thread.innermost);
    }

    /** The block has been initialised, if it needed that. */
    public void bodyStarted(Object block, @Nullable Object parameters, @Nullable List<?> inputs) {
        Call call = forwards.get().innermost;
        if (call == null || inputs == null) {
            return;
        }
        if (parameters != null && parameters.getClass() == store && isPlain(inputs)) {
            call.body = reviewed.bodyOf(block);
        }
        for (Call outer = call.body.isReviewed() ? null : call.outer; outer != null; outer = outer.outer) {
            outer.results.removeIf(result -> find(result, inputs) != null);
        }
    }

    private boolean isPlain(List<?> arrays) {
        for (int i = 0; arrays.getClass() == list && i < arrays.size(); i++) {
            if (arrays.get(i) == null || arrays.get(i).getClass() != engine.array) {
                return false;
            }
        }
        return arrays.getClass() == list;
    }

    public void arrayMade(Object array) {
        Call call = forwards.get().innermost;
        if (call != null && call.body.isReviewed()) {
            call.results.add(resultOf(array));
        } else if (call != null && call.body == ReviewedBlocks.Body.UNTRIED) {
            call.body = ReviewedBlocks.Body.UNKNOWN;
            reviewed.tryOut();
        }
    }

    private Result resultOf(Object array) {
        return new Result(
                engine.cellOf(array),
                Objects.requireNonNull(Reflect.read(manager, array)),
                Objects.requireNonNull(Reflect.read(uid, array)));
    }

    /** Without {@code outputs}, as after an exception, nothing is closed. Recurrent blocks add their states to the {@code inputs}. */
    public void callEnded(@Nullable List<?> inputs, @Nullable List<?> outputs) {
        Forwards thread = forwards.get();
        Call call = Objects.requireNonNull(thread.innermost);
        Call outer = call.outer;
        thread.innermost = outer;
        if (inputs != null && outputs != null) {
            if (outer != null && outer.body == ReviewedBlocks.Body.SEQUENCE) {
                outer.results.removeIf(result -> find(result, outputs) == null && close(thread, result));
            }
            for (Result result : call.results) {
                Object output = find(result, outputs);
                if (find(result, inputs) != null) {
                    continue;
                }
                if (output == null) {
                    close(thread, result);
                } else if (outer != null && outer.body.isReviewed()) {
                    outer.results.add(resultOf(output));
                }
            }
        }
        if (outer == null && thread.closed > 0) {
            account(thread);
        }
    }

    private @Nullable Object find(Result result, List<?> arrays) {
        for (int i = 0; i < arrays.size(); i++) {
            if (engine.array.isInstance(arrays.get(i)) && engine.cellOf(arrays.get(i)) == result.cell) {
                return arrays.get(i);
            }
        }
        return null;
    }

    private boolean close(Forwards thread, Result result) {
        @SuppressWarnings("unchecked")
        Map<Object, Object> open =
                (Map<Object, Object>) Objects.requireNonNull(Reflect.read(resources, result.manager));
        Object array = open.get(result.uid);
        // Its block may have closed or moved it, and a sweep may have closed it or be judging it.
        if (engine.array.isInstance(array)
                && engine.cellOf(array) == result.cell
                && takeUnlisted(open, result, array)) {
            long before = allocators.threadBytes();
            try {
                ((AutoCloseable) array).close();
            } catch (Exception fault) {
                Faults.add(fault);
            }
            long freed = before - allocators.threadBytes();
            if (freed > 0) {
                thread.closed++;
                thread.freed.merge(result.manager, freed, Long::sum);
            }
        }
        return true;
    }

    /** A thread that begins to list arrays meanwhile either misses this one, or is noticed at the second look. */
    private boolean takeUnlisted(Map<Object, Object> open, Result result, Object array) {
        if (mayBeListed(result.manager) || !open.remove(result.uid, array)) {
            return false;
        }
        if (mayBeListed(result.manager)) {
            open.put(result.uid, array);
            return false;
        }
        return true;
    }

    private boolean mayBeListed(Object owner) {
        return hasListers
                && (findable.isUnderListed(owner)
                        || listers.size() > (listers.contains(Thread.currentThread()) ? 1 : 0));
    }

    public void listing() {
        listers.add(Thread.currentThread());
        hasListers = true;
    }

    private void account(Forwards thread) {
        long freed = thread.freed.values().stream().mapToLong(Long::longValue).sum();
        savings.add(thread.closed, freed);
        if (freed > mostInAForward.getAndAccumulate(freed, Math::max) && !engine.framework.hasOpenScope()) {
            thread.freed.forEach(this::noteRescue);
        }
        thread.closed = 0;
        thread.freed.clear();
    }

    /** Without the cure, a manager that is still open would have those bytes now. */
    private void noteRescue(Object owner, long freed) {
        if (freed >= MIB && Reflect.call(owner, "isOpen").equals(true)) {
            int device = engine.framework.deviceOfManager(owner);
            long limit = device == Allocators.CPU
                    ? probes.host().limit()
                    : probes.gpus().capacity(device);
            if (limit > 0
                    && freed
                            > (device == Allocators.CPU
                                    ? probes.host().freshRoom()
                                    : limit - NativeCures.allocated(device))) {
                savings.rescued();
            }
        }
    }
}
