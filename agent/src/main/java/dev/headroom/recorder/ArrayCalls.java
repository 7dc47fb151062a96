package dev.headroom.recorder;

import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.ledger.NewArray;
import dev.headroom.ledger.OpenArrays;
import dev.headroom.recorder.steps.Sources;
import dev.headroom.recorder.steps.StepRecorder;
import dev.headroom.sites.StackSampler;
import dev.headroom.trace.Phase;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Follows arrays and managers as they open and close. */
public final class ArrayCalls {
    /** Even an empty array counts towards a tick, so that a pile of them is seen. */
    private static final long VOLUME_PER_ARRAY = 2 * KIB;

    private final OpenArrays arrays;
    private final StackSampler stacks;
    private final ThreadStates threads;
    private final StepRecorder steps;
    private volatile @Nullable Consumer<Object> closingListener;

    /** A thread may end before it has made a MiB to report, so threads share a count until they have. */
    private final AtomicLong ofNewThreads = new AtomicLong();

    ArrayCalls(Sources sources, ThreadStates threads, StepRecorder steps) {
        arrays = sources.arrays();
        stacks = sources.stacks();
        this.threads = threads;
        this.steps = steps;
    }

    public void opened(Object manager, long handle, boolean onBuffer) {
        ThreadState thread = threads.current();
        NewArray made = thread.newArray;
        boolean inUpdate = thread.phase.current() == Phase.UPDATE;
        arrays.opened(made, manager, handle, onBuffer, !inUpdate);
        steps.use(made.device);
        if (stacks.isDeep() && !inUpdate) {
            steps.label(thread.phase, made.origin);
        }
        if (thread.phase.isProfiled() && !inUpdate) {
            steps.profileArray(thread.phase, handle, thread.profile, made.origin);
        }
        if (stacks.isThorough()) {
            steps.notePeak(inUpdate ? stacks.here() : made.origin);
        }
        // This array may yet prove to be a view, so it counts only from the next one on.
        thread.isNew &= thread.volumeSoFar < MIB;
        if ((thread.isNew ? ofNewThreads.get() : thread.volume) > MIB) {
            steps.addVolume(
                    thread.volume + ofNewThreads.getAndSet(0), thread.predictions == 0 && !thread.round.isOpen());
            thread.volume = 0;
        }
        addVolume(thread, made.bytes + VOLUME_PER_ARRAY);
    }

    private void addVolume(ThreadState thread, long bytes) {
        if (thread.isNew) {
            thread.volumeSoFar += bytes;
            ofNewThreads.addAndGet(bytes);
        } else {
            thread.volume += bytes;
        }
    }

    public void operandUsed(long handle) {
        threads.current().newArray.operand = handle;
    }

    public void moved(Object array, @Nullable Object manager) {
        arrays.moved(threads.current().newArray, array, manager);
    }

    public void isView(Object array) {
        ThreadState thread = threads.current();
        addVolume(thread, -thread.newArray.bytes);
        thread.newArray.bytes = 0;
        arrays.markView(array);
    }

    /** Returns whether to call {@link #freed} afterwards: the CUDA allocator keeps no low point of its own. */
    public boolean closing(long handle) {
        long bytes = arrays.closing(handle);
        if (bytes == 0) {
            return false;
        }
        ThreadState thread = threads.current();
        thread.freedOnGpu += thread.phase.current() == Phase.NONE ? bytes : 0;
        return thread.closingManagers == 0 && thread.freedOnGpu >= MIB;
    }

    public void freed() {
        threads.current().freedOnGpu = 0;
        steps.read();
    }

    public void bufferWrapped(int bytes) {
        if (threads.current().checkpoints == 0) {
            arrays.buffers().wrapped(bytes, arrays.interval());
        }
    }

    public void wrapperOpened(long handle) {
        arrays.wrapperOpened(threads.current().newArray, handle);
    }

    public void managerOpened(Object manager, Object parent) {
        arrays.managerOpened(threads.current().newArray, manager, parent);
    }

    void beforeManagersClose(@Nullable Consumer<Object> listener) {
        closingListener = listener;
    }

    public void managerClosing(Object manager) {
        Consumer<Object> listener = closingListener;
        if (listener != null) {
            listener.accept(manager);
        }
        arrays.managers().closing(manager);
        if (steps.usesGpu()) {
            threads.current().closingManagers++;
        }
    }

    /** All of a manager's arrays share one reading. */
    public void managerClosed() {
        if (steps.usesGpu()) {
            ThreadState thread = threads.current();
            if (thread.closingManagers > 0 && --thread.closingManagers == 0 && thread.freedOnGpu > 0) {
                freed();
            }
        }
    }
}
