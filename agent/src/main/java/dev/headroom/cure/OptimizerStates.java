package dev.headroom.cure;

import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.NativeOffload;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Offers the optimizer's state to cure=offload between one parameter's update and its next. Every use of an array asks for
 * its handle first, and that brings it back. State that is used outside an update, as for a checkpoint, stays for good.
 */
public final class OptimizerStates {
    private final Engine engine;
    private final OpenArrays open;
    private final Class<?> error;
    private final Map<Long, State> byHandle = new ConcurrentHashMap<>();
    private final ThreadLocal<Update> updates = ThreadLocal.withInitial(Update::new);
    private volatile boolean hasMoved;
    private volatile boolean stopped;

    /** A Trainer's update has the optimizer's inside it. */
    private static final class Update {
        final List<State> used = new ArrayList<>();
        int depth;
    }

    private final class State {
        private final long handle;
        private long offer;
        private int updatesUnderWay;
        private boolean mustStay;

        State(long handle) {
            this.handle = handle;
        }

        synchronized void take(boolean forUpdate) {
            if (offer != 0) {
                NativeOffload.takeBack(offer, error);
                offer = 0;
                if (hasMoved) {
                    open.retention().storageMoved(handle);
                }
            }
            updatesUnderWay += forUpdate ? 1 : 0;
            mustStay |= !forUpdate;
        }

        synchronized void updateEnded() {
            if (--updatesUnderWay == 0 && !mustStay && !stopped) {
                offer = NativeOffload.offerState(handle);
            }
        }

        synchronized void abandon() {
            NativeOffload.abandon(offer);
            offer = 0;
            mustStay = true;
        }
    }

    OptimizerStates(Engine engine, OpenArrays open) {
        this.engine = engine;
        this.open = open;
        error = engine.type("engine.EngineException");
    }

    public void updateStarted() {
        updates.get().depth++;
    }

    public void updateEnded() {
        Update update = updates.get();
        if (--update.depth == 0) {
            update.used.forEach(State::updateEnded);
            update.used.clear();
        }
    }

    /** The optimizer has looked up this array as its state. */
    public void found(@Nullable Object array) {
        if (array != null && engine.array.isInstance(array) && engine.handleOf(array) != 0) {
            use(byHandle.computeIfAbsent(engine.handleOf(array), State::new));
        }
    }

    /** It throws DJL's {@code EngineException} if the device has no room. */
    public void handleWanted(Long handle) {
        State state = byHandle.get(handle);
        if (state != null) {
            use(state);
        }
    }

    /** For a cure that is about to read the array's tensor by itself. */
    public void arrayWanted(Object array) {
        if (engine.array.isInstance(array)) {
            handleWanted(engine.handleOf(array));
        }
    }

    /** The application has a pointer into the array's memory. */
    public void lent(Object array) {
        State state = byHandle.get(engine.handleOf(array));
        if (state != null) {
            state.take(false);
        }
    }

    private void use(State state) {
        Update update = updates.get();
        if (!update.used.contains(state)) {
            state.take(update.depth > 0);
            if (update.depth > 0) {
                update.used.add(state);
            }
        }
    }

    public void deleting(long handle) {
        State state = byHandle.isEmpty() ? null : byHandle.remove(handle);
        if (state != null) {
            state.abandon();
        }
    }

    boolean areAny() {
        return !byHandle.isEmpty();
    }

    synchronized long moveBy(LongSupplier move) {
        long moved = stopped ? 0 : move.getAsLong();
        if (moved > 0) {
            hasMoved = true;
            byHandle.keySet().forEach(open.retention()::storageMoved);
        }
        return moved;
    }

    boolean hasMoved() {
        return hasMoved;
    }

    /** Returns false, and goes on, if any has moved: the device would have no room for it. */
    public synchronized boolean stopUnlessMoved() {
        stopped = !hasMoved;
        return stopped;
    }

    void takeAllBack() {
        byHandle.values().forEach(state -> state.take(false));
    }
}
