package dev.headroom.recorder;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.trace.Census.How;
import dev.headroom.trace.Census.Keeper;
import dev.headroom.trace.Phase;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Follows the lives of arrays. */
public final class Tensors {

    private static final long CENSUS_BYTES_PER_ARRAY = 512;

    final TensorTable table = new TensorTable();
    final Managers managers;
    final Buffers buffers;
    final AtomicLong copies = new AtomicLong();

    /** The number of step records so far. */
    volatile long age;

    private volatile boolean forgotten;

    private final Framework framework;
    private final Allocators allocators;
    private final Origins origins;
    /** A field, since a lambda that captures would be garbage in every update. */
    private final Consumer<Tensor> asOptimizerState;

    Tensors(Framework framework, Allocators allocators, Origins origins) {
        this.framework = framework;
        this.allocators = allocators;
        this.origins = origins;
        managers = new Managers(framework, origins);
        buffers = new Buffers(origins);
        asOptimizerState = tensor -> {
            if (tensor.keeper != Keeper.OPTIMIZER) {
                tensor.keeper = Keeper.OPTIMIZER;
                tensor.origin = origins.ifAffordable();
            }
        };
    }

    /** Leaves the new array's device, size and origin in the lane. */
    void opened(Lane lane, long handle, boolean onBuffer) {
        TensorTable.Stripe stripe = table.stripe(handle);
        Tensor tensor;
        synchronized (stripe) {
            tensor = add(stripe, handle, onBuffer);
            if (tensor == null) {
                lane.newBytes = 0;
                lane.newOrigin = null;
                return;
            }
            if (lane.copiesToHost && tensor.device == Allocators.CPU) {
                tensor.keeper = Keeper.SAVE;
                copies.addAndGet(tensor.bytes);
            }
            tensor.thread = lane.thread;
            lane.newDevice = tensor.device;
            lane.newBytes = tensor.bytes;
        }
        // No other thread can close it yet, since its constructor has not run.
        lane.newOrigin = lane.phase == Phase.UPDATE ? null : origins.ofArray(lane.newBytes);
        tensor.origin = lane.newOrigin;
    }

    private @Nullable Tensor add(TensorTable.Stripe stripe, long handle, boolean onBuffer) {
        if (table.isFull()) {
            return null;
        }
        Tensor tensor = stripe.add(handle);
        tensor.born = age;
        tensor.thread = 0;
        tensor.origin = null;
        allocators.opened(tensor, onBuffer);
        return tensor;
    }

    /** Returns the array's bytes if it is on a GPU, else 0. */
    long closing(long handle) {
        TensorTable.Stripe stripe = table.stripe(handle);
        synchronized (stripe) {
            Tensor tensor = stripe.remove(handle);
            if (tensor == null) {
                return 0;
            }
            if (tensor.keeper == Keeper.SAVE) {
                copies.addAndGet(-tensor.bytes);
            }
            allocators.closed(tensor);
            return tensor.device == Allocators.CPU ? 0 : tensor.bytes;
        }
    }

    /**
     * Runs the action on the array's entry, under its lock. An array from before a live attach gets an entry here.
     * That is safe because an array gives up its handle before it asks for this lock.
     */
    void with(@Nullable Object array, Consumer<Tensor> action) {
        long handle = framework.handle(array);
        TensorTable.Stripe stripe = table.stripe(handle);
        synchronized (stripe) {
            if (handle != 0 && framework.handle(array) == handle) {
                Tensor tensor = stripe.find(handle);
                tensor = tensor != null ? tensor : add(stripe, handle, false);
                if (tensor != null) {
                    action.accept(tensor);
                }
            }
        }
    }

    /** 0 if no such array is open. */
    long serial(long handle) {
        TensorTable.Stripe stripe = table.stripe(handle);
        synchronized (stripe) {
            Tensor tensor = stripe.find(handle);
            return tensor == null ? 0 : tensor.serial;
        }
    }

    /** The array's shape and type, or "" if it has closed. */
    String describe(long handle, long serial) {
        synchronized (table.stripe(handle)) {
            return serial(handle) == serial ? framework.describe(handle) : "";
        }
    }

    void markView(Object array) {
        if (!(allocators instanceof ExactAllocators)) {
            with(array, allocators::markView);
        }
    }

    /** The array has taken a new buffer as its storage. */
    public void refilled(Object array) {
        with(array, tensor -> {
            allocators.closed(tensor);
            allocators.opened(tensor, tensor.device == Allocators.CPU);
        });
    }

    /** The array has left its manager, perhaps for another. If it was sampled as it was made, this is the line to blame. */
    public void moved(Object array) {
        Origin origin = origins.isSampling() || wasJustSampled(framework.handle(array)) ? origins.ifAffordable() : null;
        if (origin != null && (origin.how() == How.ATTACHED || origin.how() == How.DETACHED)) {
            with(array, tensor -> tensor.origin = origin);
        }
    }

    private boolean wasJustSampled(long handle) {
        TensorTable.Stripe stripe = table.stripe(handle);
        synchronized (stripe) {
            Tensor tensor = stripe.find(handle);
            return tensor != null && tensor.origin != null && age - tensor.born <= 1;
        }
    }

    public void markParameter(@Nullable Object array) {
        with(array, tensor -> tensor.keeper = Keeper.PARAMETERS);
    }

    /** A forward uses it as a parameter, as it does a parameter's copy on another device. */
    public void usedAsParameter(@Nullable Object array) {
        if (origins.isSampling()) {
            markParameter(array);
        }
    }

    public void markReplaced(@Nullable Object array) {
        if (array != null) {
            Origin origin = origins.ifAffordable();
            with(array, tensor -> {
                tensor.keeper = Keeper.REPLACED;
                tensor.origin = origin;
            });
        }
    }

    public void markOptimizerState(@Nullable Object array) {
        with(array, asOptimizerState);
    }

    /** The distinct storages of the device's open arrays and of their gradients. */
    long openBytes(int device) {
        Set<Long> seen = new HashSet<>();
        long[] found = new long[Allocators.INSPECTION_LENGTH];
        long[] total = {0};
        table.forEach(tensor -> {
            if (tensor.device == device) {
                allocators.inspect(tensor, found);
                total[0] += seen.add(found[Allocators.ADDRESS]) ? found[Allocators.BYTES] : 0;
                total[0] += seen.add(found[Allocators.GRADIENT_ADDRESS]) ? found[Allocators.GRADIENT_BYTES] : 0;
            }
        });
        return total[0];
    }

    /** For a detach, while deletions are still seen: after it no tensor in the table could be trusted to exist. */
    public void forgetAll() {
        forgotten = true;
        table.clear(allocators::closed);
    }

    /** Whether a pass over all open arrays is safe, and leaves the application its heap. */
    boolean canBeInspected() {
        Runtime runtime = Runtime.getRuntime();
        long freeHeap = runtime.maxMemory() - runtime.totalMemory() + runtime.freeMemory();
        return !forgotten
                && !table.isFull()
                && framework.hasSeenAllDeletions()
                && freeHeap > CENSUS_BYTES_PER_ARRAY * table.size() + MIB;
    }
}
