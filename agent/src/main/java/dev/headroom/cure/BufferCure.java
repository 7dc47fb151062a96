package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Reflect;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Step;
import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a direct buffer that DJL made for itself for as long as a storage uses it, and then frees it at once. The
 * application's own buffers are left alone, and what is kept goes back to the collector when memory is short.
 */
public final class BufferCure {
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);

    final Savings savings;

    private final Engine engine;
    private final Consumer<String> notices;
    private final DirectBuffers direct = new DirectBuffers();
    private final Consumer<ByteBuffer> freeing = this::free;
    private final AtomicBoolean hasSteppedAside = new AtomicBoolean();
    private final ThreadLocal<Making> threads = ThreadLocal.withInitial(Making::new);
    private volatile Runnable sweep = () -> {};
    private volatile long hostRoom = Long.MAX_VALUE;
    private volatile long keptAfterRelief;
    private volatile boolean stopped;

    /** What DJL is in the middle of on one thread. The references are weak, since a failure leaves them behind. */
    private static final class Making {
        @Nullable
        WeakReference<ByteBuffer> latest;

        @Nullable
        WeakReference<ByteBuffer> before;

        int copyingOut;
    }

    BufferCure(Engine engine, Cures.Listener listener) {
        this.engine = engine;
        notices = listener::notice;
        savings = new Savings(
                Cure.BUFFERS,
                listener,
                (count, size) -> "has freed " + size + " in " + Text.count(count, "direct buffer")
                        + " without waiting for a collection");
    }

    /** DJL has allocated a buffer that it will not give to the application. */
    public void made(Object manager, ByteBuffer buffer) {
        if (engine.manager.isInstance(manager)) {
            Making thread = threads.get();
            thread.before = thread.latest;
            thread.latest = new WeakReference<>(buffer);
        }
    }

    /** The tensor has just been made from the buffer, or filled from it. */
    public void used(long handle, ByteBuffer buffer) {
        Making thread = threads.get();
        WeakReference<ByteBuffer> made = thread.latest;
        if (made != null && made.refersTo(buffer)) {
            relieveIfShort();
            if (Loans.beginPrivate(handle, made, buffer)) {
                thread.latest = null;
            }
        } else if (NumberBuffers.isNumber(buffer)) {
            Loans.beginNumber(handle, buffer);
        }
    }

    void see(Step step) {
        hostRoom = step.host().roomOrUnlimited();
    }

    /** {@code sweep} closes the forgotten arrays whose storages keep buffers. */
    void relieveBy(Runnable sweep) {
        this.sweep = sweep;
    }

    /** The kernel refuses nothing, so this acts once what is kept has grown by more than the host's room. */
    private void relieveIfShort() {
        long kept = Loans.revocableBytes();
        if (kept < keptAfterRelief) {
            keptAfterRelief = kept;
        } else if (kept - keptAfterRelief > Math.max(MIB, hostRoom)) {
            sweep.run();
            if (Loans.revocableBytes() - keptAfterRelief > Math.max(MIB, hostRoom)) {
                stepAside();
            }
            keptAfterRelief = Loans.revocableBytes();
        }
    }

    /** For a direct buffer that the JVM has refused to DJL. Null if nothing could be freed for it. */
    public @Nullable ByteBuffer allocateAgain(int capacity) {
        sweep.run();
        ByteBuffer buffer = tryToAllocate(capacity);
        buffer = buffer == null && stepAside() ? tryToAllocate(capacity) : buffer;
        return buffer == null ? null : buffer.order(ByteOrder.nativeOrder());
    }

    /** For any other caller. It may hold any lock, so there is no sweep. */
    public @Nullable ByteBuffer allocateAgainForApplication(int capacity) {
        boolean isDjls = WALKER.walk(frames -> frames.anyMatch(frame -> frame.getDeclaringClass() == engine.manager
                && frame.getMethodName().equals("allocateDirect")));
        return !isDjls && stepAside() ? tryToAllocate(capacity) : null;
    }

    private static @Nullable ByteBuffer tryToAllocate(int capacity) {
        try {
            return ByteBuffer.allocateDirect(capacity);
        } catch (OutOfMemoryError stillRefused) {
            return null;
        }
    }

    /** Leaves the buffers to the collector. Returns false if none was kept. */
    private boolean stepAside() {
        if (Loans.revocableBytes() == 0) {
            return false;
        }
        Loans.revokeAll();
        if (!hasSteppedAside.getAndSet(true)) {
            notices.accept("memory is short, so cure=buffers no longer keeps the direct buffers of closed arrays for"
                    + " their views; a garbage collection frees them, as in plain DJL");
        }
        return true;
    }

    /** The array has its data, and on a GPU that is a copy. */
    public void filled(Object array, ByteBuffer buffer) {
        Making thread = threads.get();
        if (is(thread.latest, buffer)) {
            thread.latest = null;
            if (Reflect.call(Reflect.call(array, "getDevice"), "isGpu").equals(true)) {
                free(buffer);
            }
        }
    }

    public void refilled(Object array, ByteBuffer buffer) {
        long handle = engine.handleOf(array);
        if (handle != 0) {
            used(handle, buffer);
            filled(array, buffer);
            freeEnded();
        }
    }

    /** For an array of arrays, DJL gathers the rows in one buffer and copies a view of that into the next. */
    public void copiedFrom(Buffer source) {
        if (source.isDirect() && !(source instanceof ByteBuffer)) {
            Making thread = threads.get();
            ByteBuffer gathered = thread.before == null ? null : thread.before.get();
            if (gathered != null && is(thread.before, DirectBuffers.attachmentOf(source))) {
                thread.before = null;
                free(gathered);
            }
        }
    }

    private static boolean is(@Nullable WeakReference<ByteBuffer> made, @Nullable Object buffer) {
        return made != null && made.refersTo(buffer instanceof ByteBuffer bytes ? bytes : null) && buffer != null;
    }

    /** While DJL copies a tensor into a Java array, the pointer that it takes does not reach the application. */
    public void copyingOut(boolean started) {
        Making thread = threads.get();
        thread.copyingOut = Math.max(0, thread.copyingOut + (started ? 1 : -1));
    }

    /** {@code pointer} is the tensor's own memory. It and its views now keep the array reachable. */
    public void lent(Object array, ByteBuffer pointer) {
        direct.attach(pointer, array);
        long handle = engine.handleOf(array);
        if (handle != 0 && threads.get().copyingOut == 0) {
            Loans.expose(handle);
        }
    }

    public void freeEnded() {
        Loans.endAll(freeing);
    }

    private void free(ByteBuffer buffer) {
        if (!stopped) {
            direct.free(buffer);
            savings.add(1, buffer.capacity());
        }
    }

    /** Without the hooks a pointer may be lent unseen, so only collections free buffers from here on. */
    void stop() {
        stopped = true;
    }
}
