package dev.headroom.instrument;

import dev.headroom.cure.Cures;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;

/** Hands the calls of the cures' advice to the cures that are on. */
public final class CureHooks extends CureBridge {
    private final Cures cures;

    private CureHooks(Cures cures) {
        this.cures = cures;
    }

    public static void connect(Cures cures) {
        hooks = new CureHooks(cures);
    }

    static void disconnect() {
        hooks = new CureBridge();
    }

    @Override
    public void saveStarted(Object model, @Nullable Path folder) {
        if (cures.checkpoints != null) {
            cures.checkpoints.saveStarted(model, folder);
        }
    }

    @Override
    public @Nullable Integer findLatestAgain(Path folder, String model, Throwable failure) throws IOException {
        return cures.checkpoints == null ? null : cures.checkpoints.findLatestAgain(folder, model, failure);
    }

    @Override
    public Path checkpointFile(Path target) {
        return cures.checkpoints == null ? target : cures.checkpoints.fileFor(target);
    }

    @Override
    public void saveEnded(boolean failed) throws IOException {
        if (cures.checkpoints != null) {
            cures.checkpoints.saveEnded(failed);
        }
    }

    @Override
    public void checkFits(List<?> arrays, boolean asOne) {
        if (cures.checkpoints != null) {
            cures.checkpoints.arrays.checkFits(arrays, asOne);
        }
    }

    @Override
    public boolean write(Object array, OutputStream out, boolean withHeader) throws IOException {
        if (cures.offload != null) {
            cures.offload.states.arrayWanted(array);
        }
        return cures.checkpoints != null && cures.checkpoints.arrays.write(array, out, withHeader);
    }

    @Override
    public @Nullable Object read(Object manager, InputStream in) throws IOException {
        return cures.checkpoints == null ? null : cures.checkpoints.arrays.read(manager, in);
    }

    @Override
    public boolean writeScript(Object block, OutputStream out, boolean withSize) throws IOException {
        return cures.checkpoints != null && cures.checkpoints.scripts.write(block, out, withSize);
    }

    @Override
    public long readScript(InputStream in, Object device, boolean mapLocation, boolean withSize) throws IOException {
        return cures.checkpoints == null ? 0 : cures.checkpoints.scripts.read(in, device, mapLocation, withSize);
    }

    @Override
    public void bufferMade(Object manager, ByteBuffer buffer) {
        if (cures.buffers != null) {
            cures.buffers.made(manager, buffer);
        }
    }

    @Override
    public void bufferUsed(long handle, ByteBuffer buffer) {
        if (cures.buffers != null) {
            cures.buffers.used(handle, buffer);
        }
    }

    @Override
    public void arrayFilled(Object array, ByteBuffer buffer) {
        if (cures.buffers != null) {
            cures.buffers.filled(array, buffer);
        }
    }

    @Override
    public void arrayRefilled(Object array, ByteBuffer buffer) {
        if (cures.buffers != null) {
            cures.buffers.refilled(array, buffer);
        }
    }

    @Override
    public void bufferCopied(Buffer source) {
        if (cures.buffers != null) {
            cures.buffers.copiedFrom(source);
        }
    }

    @Override
    public void copyingOut(boolean started) {
        if (cures.buffers != null) {
            cures.buffers.copyingOut(started);
        }
    }

    @Override
    public void pointerLent(Object array, ByteBuffer pointer) {
        if (cures.buffers != null) {
            cures.buffers.lent(array, pointer);
        }
        if (cures.offload != null) {
            cures.offload.states.lent(array);
        }
    }

    @Override
    public void storageMayHaveDied() {
        if (cures.buffers != null) {
            cures.buffers.freeEnded();
        }
    }

    @Override
    public void arrayOpening() {
        if (cures.leaks != null) {
            cures.leaks.arrayOpening();
        }
    }

    @Override
    public void leftWithoutManager(Object resource) {
        if (cures.leaks != null) {
            cures.leaks.leftWithoutManager(resource);
        }
    }

    @Override
    public void ownerOpened(Object owner) {
        if (cures.leaks != null) {
            cures.leaks.ownerOpened(owner);
        }
    }

    @Override
    public void arrayNamed(Object array) {
        if (cures.leaks != null) {
            cures.leaks.named(array);
        }
    }

    @Override
    public void listingArrays(Object manager) {
        if (cures.leaks != null) {
            cures.leaks.listing(manager);
        }
        if (cures.activations != null) {
            cures.activations.listing();
        }
    }

    @Override
    public void engineFailed() {
        if (cures.leaks != null) {
            cures.leaks.errorReachedJava();
        }
    }

    @Override
    public @Nullable Lock holdSweeps() {
        return cures.leaks == null ? null : cures.leaks.holdSweeps();
    }

    @Override
    public @Nullable ByteBuffer allocateAgain(int capacity) {
        return cures.buffers == null ? null : cures.buffers.allocateAgain(capacity);
    }

    @Override
    public @Nullable ByteBuffer allocateAgainForApplication(int capacity) {
        return cures.buffers == null ? null : cures.buffers.allocateAgainForApplication(capacity);
    }

    @Override
    public void forwardStarted(boolean training) {
        if (cures.validation != null) {
            cures.validation.forwardStarted(training);
        }
    }

    @Override
    public void forwardEnded(@Nullable List<?> inputs, @Nullable List<Object> outputs) {
        if (cures.validation != null) {
            cures.validation.forwardEnded(Djl.listOf(inputs), outputs == null ? new ArrayList<>() : outputs);
        }
    }

    @Override
    public void backwardEnded() {
        if (cures.validation != null) {
            cures.validation.backwardEnded();
        }
    }

    @Override
    public void callStarted() {
        if (cures.activations != null) {
            cures.activations.callStarted();
        }
    }

    @Override
    public void bodyStarted(Object block, @Nullable Object parameters, @Nullable List<?> inputs) {
        if (cures.activations != null) {
            cures.activations.bodyStarted(block, parameters, inputs);
        }
    }

    @Override
    public void arrayMade(Object array) {
        if (cures.activations != null) {
            cures.activations.arrayMade(array);
        }
    }

    @Override
    public void callEnded(@Nullable List<?> inputs, @Nullable List<?> outputs) {
        if (cures.activations != null) {
            cures.activations.callEnded(inputs, outputs);
        }
    }

    @Override
    public void updateStarted() {
        if (cures.offload != null) {
            cures.offload.states.updateStarted();
        }
    }

    @Override
    public void updateEnded() {
        if (cures.offload != null) {
            cures.offload.states.updateEnded();
        }
    }

    @Override
    public void stateFound(@Nullable Object array) {
        if (cures.offload != null) {
            cures.offload.states.found(array);
        }
    }

    @Override
    public void handleWanted(Long handle) {
        if (cures.offload != null) {
            cures.offload.states.handleWanted(handle);
        }
    }

    @Override
    public void deleting(long handle) {
        if (cures.offload != null) {
            cures.offload.states.deleting(handle);
        }
    }
}
