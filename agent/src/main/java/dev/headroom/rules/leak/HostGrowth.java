package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.BENEFIT_OF_DOUBT;
import static dev.headroom.rules.leak.LeakPolicy.MOST_PER_HANDLE;
import static dev.headroom.rules.leak.LeakPolicy.NOTABLE_BYTES;
import static dev.headroom.rules.leak.LeakPolicy.NOTABLE_NATIVE_BYTES;

import dev.headroom.rules.leak.Verdict.Nature;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Limit;
import dev.headroom.trace.Step;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The host's memory that is in no tensor: what native code holds, or the heap. */
record HostGrowth(String device) implements Subject {
    private static final LeakAdvice NATIVE = new LeakAdvice(
            List.of(),
            "",
            "it is in no tensor, direct buffer or Java object, and it is not free in malloc: native code holds it",
            "find the native library, such as a tokenizer or an image codec, whose objects are not closed; a native memory profiler names the call");

    private static final LeakAdvice NATIVE_WITH_GPU = new LeakAdvice(
            List.of(),
            "",
            NATIVE.what(),
            "if the model has convolutions and its inputs vary in shape, cuDNN's plans for them take up to about 2 GiB for each thread, so start the JVM with TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT=1000 in its environment; otherwise "
                    + NATIVE.fix());

    private static final LeakAdvice HEAP = new LeakAdvice(
            List.of(),
            "",
            "it is in Java objects, and not in tensors, which lie outside the heap",
            "take a heap dump with jcmd PID GC.heap_dump FILE, and put a bound on the collection that holds most");

    private boolean isHeap() {
        return device.equals(Finding.HEAP);
    }

    @Override
    public @Nullable Increment figureIn(Reading reading) {
        return Gauges.figureIn(reading, device);
    }

    @Override
    public boolean mayBeNotable(long height) {
        return height >= (isHeap() ? NOTABLE_BYTES : NOTABLE_NATIVE_BYTES);
    }

    @Override
    public Optional<Verdict> judge(GrowthRate rate, Growth growth, boolean isStated, GrowthContext context) {
        Step step = context.reading().step();
        long bytes = rate.total().bytes();
        Room room = isHeap()
                ? new Room(
                        Limit.HEAP,
                        Math.max(0, context.run().heapMax() - step.host().heapLive()))
                : Room.on(DeviceMemory.CPU, context.reading());
        // An old generation may fill with garbage, but not that far. No walk will ever prove native growth, and the
        // kernel gives no second chance, so that warning comes early.
        boolean warns =
                (isHeap() || rate.isOutsideSteps()) ? bytes > BENEFIT_OF_DOUBT * room.bytes() : room.isSmallFor(bytes);
        boolean isOfArrays = isOfArrays(rate, context);
        boolean isWorthANote = !rate.isOutsideSteps() && !isOfArrays && (!isHeap() || bytes >= room.bytes());
        if (!rate.recurs()
                || !mayBeNotable(bytes)
                || !(isStated || isHeap() || growth.isAboveEarlier())
                || !(warns || isWorthANote)) {
            return Optional.empty();
        }
        boolean usesGpu = !step.devices().stream().allMatch(DeviceMemory::isCpu);
        LeakAdvice advice =
                isOfArrays ? LeakAdvice.ofOpenArrays(context) : isHeap() ? HEAP : usesGpu ? NATIVE_WITH_GPU : NATIVE;
        return Optional.of(Verdict.ofGauge(Nature.GROWTH, warns, rate, room, advice));
    }

    /** Whether the arrays and managers that were left open meanwhile would account for it. They have a note already. */
    private static boolean isOfArrays(GrowthRate rate, GrowthContext context) {
        Step before = context.history().at(rate.recentFrom()).step();
        Step now = context.reading().step();
        long handles = now.arrays() + now.managers() - before.arrays() - before.managers();
        return context.reading().ledger().hasSkipped()
                || MOST_PER_HANDLE * handles >= rate.recent().bytes();
    }
}
