package dev.headroom.probe;

import static dev.headroom.support.Sizes.KIB;

import dev.headroom.support.TimeBudget;
import dev.headroom.trace.HostMemory;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;

/** The process's host memory, and the limit on it. */
public final class HostProbe {
    /** The kernel's figures cost as much as all else in a short step, so steps use those that the sampler has read. */
    private static final long FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(60);

    private final JvmMemory jvm = new JvmMemory();
    private final long directMax = JvmMemory.directMax();
    private final NumberFile status;
    private final HostLimit hostLimit;
    private final MappedFiles mappedFiles;
    private final long fixedLimit;

    /** Asking glibc walks its free lists under their locks. */
    private final TimeBudget mallocTime = new TimeBudget(50, 200);

    /** What it has in use, and free. */
    private final long[] malloc = new long[2];

    private long readAt;
    private long rss;
    private long heap;
    private long heapCommitted;
    private long sharedPages;
    private long filePages;
    private long swapped;

    private Pressure pressure = new Pressure(0, 0, 0, 0, 0);

    /** The limit, and what counts against it besides this process. */
    private record Pressure(long limit, long others, long tmpfs, long kernel, long overflow) {}

    /** A positive {@code fixedLimit} is this process's alone, and replaces the container's or the machine's. */
    public HostProbe(Path root, long fixedLimit) {
        status = new NumberFile(root.resolve("proc/self/status"));
        hostLimit = new HostLimit(root);
        mappedFiles = new MappedFiles(root);
        hostLimit.refresh();
        this.fixedLimit = fixedLimit > 0 || hostLimit.limit > 0 ? fixedLimit : JvmMemory.machineSize();
        poll(true);
    }

    /** A collection inside a save says nothing about the live heap. */
    public void glance(boolean heapIsTypical) {
        jvm.lookForCollection(heapIsTypical);
        refresh();
    }

    /** Reads what changes slowly, too. */
    public void poll(boolean heapIsTypical) {
        glance(heapIsTypical);
        synchronized (hostLimit) {
            if (fixedLimit > 0) {
                mappedFiles.update(filePages());
            } else {
                hostLimit.refresh();
            }
            notePressure();
        }
    }

    private synchronized long filePages() {
        return filePages;
    }

    private synchronized void notePressure() {
        pressure = fixedLimit > 0
                ? new Pressure(fixedLimit, 0, 0, 0, 0)
                : new Pressure(
                        hostLimit.limit,
                        hostLimit.used == 0 ? 0 : hostLimit.used - rss,
                        Math.max(0, hostLimit.shared - sharedPages),
                        hostLimit.kernel,
                        hostLimit.overflow);
    }

    /** The resident size is 0 where there is no /proc. */
    public synchronized void refresh() {
        readAt = System.nanoTime();
        heapCommitted = Runtime.getRuntime().totalMemory();
        heap = heapCommitted - Runtime.getRuntime().freeMemory();
        long counted = status.refresh().get("RssShmem:") * KIB;
        sharedPages = jvm.withoutAliases(counted, heapCommitted);
        rss = status.get("VmRSS:") * KIB - (counted - sharedPages);
        filePages = status.get("RssFile:") * KIB;
        swapped = status.get("VmSwap:") * KIB;
    }

    /** 0 if none is known. */
    public synchronized long limit() {
        return pressure.limit;
    }

    /** What the process could still take before it reaches the limit. */
    public synchronized long freshRoom() {
        refresh();
        return pressure.limit - rss - (fixedLimit > 0 ? -mappedFiles.amongFilePages(filePages) : pressure.others);
    }

    public synchronized long freshRss() {
        refresh();
        return rss;
    }

    /** The kernel's record of the highest resident size, as of the latest refresh, or 0 if that is of no use. */
    public synchronized long rssHighWater() {
        return jvm.aliasesHeap() ? 0 : status.get("VmHWM:") * KIB;
    }

    public synchronized HostMemory read(long nanos, Counters cpu, long wrapped, long copies) {
        if (nanos - readAt > FRESH_NANOS || readAt == 0) {
            refresh();
        }
        long direct = jvm.direct();
        long resident = rss > 0 ? rss : heapCommitted + direct + cpu.allocated - cpu.buffers;
        return new HostMemory(
                resident,
                pressure.limit,
                fixedLimit > 0 ? -mappedFiles.amongFilePages(filePages) : pressure.others,
                heap,
                heapCommitted,
                Math.min(heap, jvm.live()),
                direct,
                Math.min(direct, cpu.buffers),
                wrapped,
                copies,
                pressure.tmpfs,
                pressure.kernel,
                swapped,
                pressure.overflow);
    }

    public long directMax() {
        return directMax;
    }

    /** The value of one of HotSpot's flags, or "". */
    public static String jvmFlag(String name) {
        return JvmMemory.flag(name);
    }

    /** The heap in use after each generation's latest collection. */
    public long heapKept() {
        return jvm.kept();
    }

    /** As of the latest time that glibc could be asked. */
    public long mallocFree() {
        askMalloc();
        return malloc[1];
    }

    /**
     * The least that native code holds besides the tensors and the JVM. How much of the heap is resident is unknown, so
     * malloc's count is the better one for what came from malloc. Empty if there is no time to ask.
     */
    public OptionalLong nativeBytes(Counters cpu) {
        return askMalloc() ? OptionalLong.of(outsideTensors(cpu)) : OptionalLong.empty();
    }

    private synchronized long outsideTensors(Counters cpu) {
        refresh();
        long resident = status.get("RssAnon:") * KIB + swapped - heapCommitted - jvm.classesAndCode() - malloc[1];
        return Math.max(malloc[0], resident) - jvm.direct() - (cpu.allocated - cpu.buffers);
    }

    private boolean askMalloc() {
        boolean asks = NativeProbe.isLoaded() && mallocTime.hasAny();
        if (asks) {
            long start = System.nanoTime();
            NativeProbe.readMalloc(malloc);
            mallocTime.spentSince(start);
        }
        return asks;
    }

    public void close() {
        synchronized (hostLimit) {
            hostLimit.close();
        }
        synchronized (this) {
            status.close();
        }
    }
}
