package dev.headroom.instrument;

import dev.headroom.recorder.Recorder;
import dev.headroom.recorder.Tensors;
import dev.headroom.support.Faults;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Hands the advice's calls to the recorder. */
public final class DjlHooks extends Bridge {
    private final Djl djl;
    private final Recorder recorder;
    private final Tensors tensors;
    private final Predicate<String> isOutOfMemory;

    private DjlHooks(Djl djl, Recorder recorder, Predicate<String> isOutOfMemory) {
        this.djl = djl;
        this.recorder = recorder;
        this.isOutOfMemory = isOutOfMemory;
        tensors = recorder.tensors;
    }

    public static void connect(Djl djl, Recorder recorder, Predicate<String> isOutOfMemory) {
        stackHasOverflowed = false;
        hooks = new DjlHooks(djl, recorder, isOutOfMemory);
    }

    static void disconnect() {
        hooks = new Bridge();
    }

    @Override
    public void fault(Throwable fault) {
        Faults.add(fault);
    }

    @Override
    public void arrayOpened(long handle, boolean onBuffer) {
        recorder.arrayOpened(handle, onBuffer);
    }

    @Override
    public void arrayIsView(Object arrayOrList) {
        if (arrayOrList instanceof List<?> views) {
            for (int i = 0; i < views.size(); i++) {
                recorder.arrayIsView(views.get(i));
            }
        } else {
            recorder.arrayIsView(arrayOrList);
        }
    }

    @Override
    public void arrayRefilled(Object array) {
        tensors.refilled(array);
    }

    @Override
    public void arrayMoved(Object array) {
        tensors.moved(array);
    }

    @Override
    public boolean arrayClosing(long handle) {
        return recorder.arrayClosing(handle);
    }

    @Override
    public void arrayFreed() {
        recorder.arrayFreed();
    }

    @Override
    public void bufferWrapped(int bytes) {
        recorder.bufferWrapped(bytes);
    }

    @Override
    public void parameterSet(@Nullable Object array) {
        tensors.markParameter(array);
    }

    @Override
    public void parameterReplaced(@Nullable Object array) {
        tensors.markReplaced(array);
    }

    @Override
    public void parameterUsed(@Nullable Object array) {
        tensors.usedAsParameter(array);
    }

    @Override
    public void optimizerStateUsed(Object array) {
        tensors.markOptimizerState(array);
    }

    @Override
    public void managerOpened(Object manager, @Nullable Object parent) {
        recorder.managerOpened(manager, djl.isRoot(parent));
    }

    @Override
    public void managerClosing(Object manager) {
        if (djl.isManager(manager)) {
            recorder.managerClosing();
        }
    }

    @Override
    public void managerClosed(Object manager) {
        if (djl.isManager(manager)) {
            recorder.managerClosed();
        }
    }

    @Override
    public void trainerOpened() {
        recorder.updates.trainerOpened();
    }

    @Override
    public void collectorOpened(boolean gradByDefault) {
        recorder.passes.collectorOpened(gradByDefault);
    }

    @Override
    public void collectorClosed() {
        recorder.passes.collectorClosed();
    }

    @Override
    public void forwardStarted(Object block, boolean training) {
        recorder.passes.forwardStarted(block, training);
    }

    @Override
    public void forwardEnded(
            Object block, @Nullable Object inputs, @Nullable Object outputs, @Nullable Throwable thrown) {
        try {
            thrown(thrown);
        } finally {
            recorder.passes.forwardEnded(block, Djl.listOf(inputs), thrown == null ? Djl.listOf(outputs) : null);
        }
    }

    @Override
    public void backwardStarted() {
        recorder.passes.backwardStarted();
    }

    @Override
    public void backwardEnded() {
        recorder.passes.backwardEnded();
    }

    @Override
    public void stepStarted() {
        recorder.updates.stepStarted();
    }

    @Override
    public void stepEnded(@Nullable Throwable thrown) {
        recorder.updates.stepEnded(thrown != null);
    }

    @Override
    public void updateStarted(Object weight) {
        recorder.updates.updateStarted(weight);
    }

    @Override
    public void updateEnded() {
        recorder.updates.updateEnded();
    }

    @Override
    public void predictStarted() {
        recorder.passes.predictStarted();
    }

    @Override
    public void predictEnded(@Nullable Throwable thrown) {
        recorder.passes.predictEnded(thrown != null);
        thrown(thrown);
    }

    @Override
    public void saveStarted(Object saved, @Nullable Object target) {
        recorder.checkpointStarted(() -> Transfers.ofSave(djl, saved, target));
    }

    @Override
    public void loadStarted(@Nullable Object receiver, @Nullable Object first, @Nullable Object second) {
        recorder.checkpointStarted(() -> Transfers.ofLoad(djl, receiver, first, second));
    }

    @Override
    public void checkpointEnded(@Nullable Throwable thrown) {
        try {
            thrown(thrown);
        } finally {
            recorder.checkpointEnded(thrown != null);
        }
    }

    @Override
    public void thrown(@Nullable Throwable thrown) {
        // The message of an application's own exception is its code, and not for the agent to run.
        if (thrown instanceof OutOfMemoryError
                || (thrown != null && thrown.getClass().getName().equals("ai.djl.engine.EngineException"))) {
            String message = thrown.getMessage();
            if (message != null && isOutOfMemory.test(message)) {
                recorder.allocationFailed(thrown, message);
            }
        }
    }
}
