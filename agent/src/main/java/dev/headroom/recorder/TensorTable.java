package dev.headroom.recorder;

import dev.headroom.trace.Census;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The open arrays by handle, in stripes so that threads seldom meet. An array leaves the table before its tensor is
 * deleted, so whoever holds a stripe's monitor may read the native tensors in it.
 */
final class TensorTable {
    private static final int STRIPE_BITS = 5;
    private static final int MAX_SPARES = 2048;

    /** malloc serves each thread from regions of its own, so a stripe for each region stays in one core's cache. */
    private static final int REGION_BITS = 20;

    private static final int BYTES_PER_ENTRY = 80;

    /** A leaked array that was detached leaves nothing in the heap but its entry here, so entries get an eighth at most. */
    private static final long CAPACITY = Runtime.getRuntime().maxMemory() / 8 / BYTES_PER_ENTRY;

    private final Stripe[] stripes = new Stripe[1 << STRIPE_BITS];

    private volatile boolean full;

    TensorTable() {
        Arrays.setAll(stripes, index -> new Stripe());
    }

    Stripe stripe(long handle) {
        return stripes[(int) (hash(handle >>> REGION_BITS) >>> (Long.SIZE - STRIPE_BITS))];
    }

    private static long hash(long handle) {
        return handle * 0x9E3779B97F4A7C15L;
    }

    long size() {
        long size = 0;
        for (Stripe stripe : stripes) {
            size += stripe.size;
        }
        return size;
    }

    /** Whether new arrays are to be left out, as of the latest check. */
    boolean isFull() {
        return full;
    }

    /** Too slow for each array, so the clock calls it. */
    void checkCapacity() {
        full = size() > CAPACITY;
    }

    /** Runs the action under each stripe's monitor in turn. */
    void forEach(Consumer<Tensor> action) {
        for (Stripe stripe : stripes) {
            synchronized (stripe) {
                for (Tensor first : stripe.buckets) {
                    for (Tensor tensor = first; tensor != null; tensor = tensor.next) {
                        action.accept(tensor);
                    }
                }
            }
        }
    }

    /** Hands each tensor to the action as it leaves. */
    void clear(Consumer<Tensor> action) {
        for (Stripe stripe : stripes) {
            synchronized (stripe) {
                for (int i = 0; i < stripe.buckets.length; i++) {
                    for (Tensor first = stripe.buckets[i]; first != null; first = stripe.buckets[i]) {
                        action.accept(first);
                        stripe.remove(first.handle);
                    }
                }
            }
        }
    }

    /** A chained hash table. Callers hold its monitor. */
    static final class Stripe {
        private @Nullable Tensor[] buckets = new Tensor[16];
        private @Nullable Tensor spare;
        private int spares;
        private int size;
        private long serial;

        private int index(long handle) {
            return (int) (hash(handle) >>> 28) & (buckets.length - 1);
        }

        @Nullable
        Tensor find(long handle) {
            Tensor tensor = buckets[index(handle)];
            while (tensor != null && tensor.handle != handle) {
                tensor = tensor.next;
            }
            return tensor;
        }

        Tensor add(long handle) {
            if (size == buckets.length) {
                grow();
            }
            Tensor tensor = spare;
            if (tensor == null) {
                tensor = new Tensor();
            } else {
                spare = tensor.next;
                spares--;
            }
            tensor.handle = handle;
            tensor.serial = ++serial;
            tensor.keeper = Census.Keeper.MANAGER;
            link(tensor);
            size++;
            return tensor;
        }

        private void link(Tensor tensor) {
            tensor.next = buckets[index(tensor.handle)];
            buckets[index(tensor.handle)] = tensor;
        }

        private void grow() {
            @Nullable Tensor[] old = buckets;
            buckets = new Tensor[2 * old.length];
            for (Tensor first : old) {
                for (Tensor tensor = first, next; tensor != null; tensor = next) {
                    next = tensor.next;
                    link(tensor);
                }
            }
        }

        /** The result stays valid until the monitor is released. */
        @Nullable
        Tensor remove(long handle) {
            int index = index(handle);
            Tensor previous = null;
            Tensor tensor = buckets[index];
            for (; tensor != null && tensor.handle != handle; tensor = tensor.next) {
                previous = tensor;
            }
            if (tensor == null) {
                return null;
            }
            if (previous == null) {
                buckets[index] = tensor.next;
            } else {
                previous.next = tensor.next;
            }
            size--;
            if (spares < MAX_SPARES) {
                tensor.next = spare;
                spare = tensor;
                spares++;
            }
            return tensor;
        }
    }
}
