package dev.headroom.instrument;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.invoke.MethodHandle;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;

/** As {@link Bridge}, for the cures' hooks. Until a subclass is in place, DJL does what it always does. */
public class CureBridge {
    public static volatile CureBridge hooks = new CureBridge();

    private static final byte[] NOTHING = {};

    // These six stand in, or come before, calls of DJL's.

    public static ByteBuffer onBufferMade(Object manager, int capacity, ByteBuffer buffer) {
        hooks.bufferMade(manager, buffer);
        return buffer;
    }

    public static OutputStream newCheckpointStream(Path file, OpenOption... options) throws IOException {
        return Files.newOutputStream(hooks.checkpointFile(file), options);
    }

    /** Returns what is still to be written. */
    public static byte[] encodeTo(OutputStream out, Object array, MethodHandle original) throws Throwable {
        return hooks.write(array, out, true) ? NOTHING : (byte[]) original.invoke(array);
    }

    public static byte[] toByteArrayTo(OutputStream out, Object array, MethodHandle original) throws Throwable {
        return hooks.write(array, out, false) ? NOTHING : (byte[]) original.invoke(array);
    }

    /** A {@code SequentialBlock} lists every child's output, and so would keep a sweep from closing them. */
    public static boolean addIfReturned(List<Object> past, Object output, boolean returnsIntermediate) {
        return returnsIntermediate && past.add(output);
    }

    @DontInline
    public static void onBodyStarted(Object block, @Nullable Object parameters, @Nullable List<?> inputs) {
        hooks.bodyStarted(block, parameters, inputs);
    }

    @DontInline
    public static void onArrayMade(Object array) {
        hooks.arrayMade(array);
    }

    @DontInline
    public static void onHandleWanted(Long handle) {
        hooks.handleWanted(handle);
    }

    @DontInline
    public static void onArrayOpening() {
        hooks.arrayOpening();
    }

    @DontInline
    public static void onStorageMayHaveDied() {
        hooks.storageMayHaveDied();
    }

    public void saveStarted(Object model, @Nullable Path folder) {}

    public @Nullable Integer findLatestAgain(Path folder, String model, Throwable failure) throws IOException {
        return null;
    }

    public Path checkpointFile(Path target) {
        return target;
    }

    public void saveEnded(boolean failed) throws IOException {}

    public void checkFits(List<?> arrays, boolean asOne) {}

    public boolean write(Object array, OutputStream out, boolean withHeader) throws IOException {
        return false;
    }

    public @Nullable Object read(Object manager, InputStream in) throws IOException {
        return null;
    }

    public boolean writeScript(Object block, OutputStream out, boolean withSize) throws IOException {
        return false;
    }

    public long readScript(InputStream in, Object device, boolean mapLocation, boolean withSize) throws IOException {
        return 0;
    }

    public void bufferMade(Object manager, ByteBuffer buffer) {}

    public void bufferUsed(long handle, ByteBuffer buffer) {}

    public void arrayFilled(Object array, ByteBuffer buffer) {}

    public void arrayRefilled(Object array, ByteBuffer buffer) {}

    public void bufferCopied(Buffer source) {}

    public void copyingOut(boolean started) {}

    public void pointerLent(Object array, ByteBuffer pointer) {}

    public void storageMayHaveDied() {}

    public void arrayOpening() {}

    public void leftWithoutManager(Object resource) {}

    public void ownerOpened(Object owner) {}

    public void arrayNamed(Object array) {}

    public void listingArrays(Object manager) {}

    public void engineFailed() {}

    public @Nullable Lock holdSweeps() {
        return null;
    }

    public @Nullable ByteBuffer allocateAgain(int capacity) {
        return null;
    }

    public @Nullable ByteBuffer allocateAgainForApplication(int capacity) {
        return null;
    }

    public void forwardStarted(boolean training) {}

    public void forwardEnded(@Nullable List<?> inputs, @Nullable List<Object> outputs) {}

    public void backwardEnded() {}

    public void callStarted() {}

    public void bodyStarted(Object block, @Nullable Object parameters, @Nullable List<?> inputs) {}

    public void arrayMade(Object array) {}

    public void callEnded(@Nullable List<?> inputs, @Nullable List<?> outputs) {}

    public void updateStarted() {}

    public void updateEnded() {}

    public void stateFound(@Nullable Object array) {}

    public void handleWanted(Long handle) {}

    public void deleting(long handle) {}
}
