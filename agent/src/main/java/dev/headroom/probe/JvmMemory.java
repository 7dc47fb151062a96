package dev.headroom.probe;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The heap and the direct buffers. */
final class JvmMemory {
    private final List<GarbageCollectorMXBean> collectors = ManagementFactory.getGarbageCollectorMXBeans();
    private final BufferPoolMXBean direct = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
            .filter(pool -> pool.getName().equals("direct"))
            .findFirst()
            .orElseThrow();
    private final List<MemoryPoolMXBean> heapPools = ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getType() == MemoryType.HEAP)
            .toList();

    /** A young generation has no threshold. */
    private final boolean hasYoung = heapPools.stream().anyMatch(pool -> !pool.isUsageThresholdSupported());

    /** ZGC without generations maps each page of the heap up to three times, and the kernel counts each. */
    private final boolean aliasesHeap =
            collectors.stream().anyMatch(collector -> collector.getName().equals("ZGC Cycles"));

    private long collections;
    private volatile long live;
    private volatile long kept;

    long direct() {
        return direct.getTotalCapacity();
    }

    boolean aliasesHeap() {
        return aliasesHeap;
    }

    /** The shared memory that is really resident, given what the kernel counts. */
    long withoutAliases(long counted, long heapCommitted) {
        return aliasesHeap ? Math.max(Math.min(counted, heapCommitted), counted - 2 * heapCommitted) : counted;
    }

    long classesAndCode() {
        return ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getCommitted();
    }

    long live() {
        return live;
    }

    /** Unlike {@link #live}, it has none of the garbage that young collections have moved to the old generation. */
    long kept() {
        return kept;
    }

    /** Notes what the latest collection left, if there was one and it {@code counts}. */
    void lookForCollection(boolean counts) {
        long count = 0;
        for (int i = 0; i < collectors.size(); i++) {
            count += collectors.get(i).getCollectionCount();
        }
        if (count != collections && counts) {
            measure();
        }
        collections = count;
    }

    private void measure() {
        long left = 0;
        long collected = 0;
        for (MemoryPoolMXBean pool : heapPools) {
            MemoryUsage afterItsOwn = pool.getCollectionUsage();
            // Only collections change the old generation beside a young one, but not all count as its own. Where there
            // is no such pair, as with ZGC, a pool's present use includes new garbage.
            left += used(hasYoung && pool.isUsageThresholdSupported() ? pool.getUsage() : afterItsOwn);
            collected += used(afterItsOwn);
        }
        live = left;
        kept = Math.min(left, collected);
    }

    private static long used(@Nullable MemoryUsage usage) {
        return usage == null ? 0 : usage.getUsed();
    }

    static long directMax() {
        String set = flag("MaxDirectMemorySize");
        return set.isEmpty() || set.equals("0") ? Runtime.getRuntime().maxMemory() : Long.parseLong(set);
    }

    static String flag(String name) {
        try {
            return ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
                    .getVMOption(name)
                    .getValue();
        } catch (RuntimeException | LinkageError notHotSpot) {
            return "";
        }
    }

    static long machineSize() {
        try {
            return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class)
                    .getTotalMemorySize();
        } catch (RuntimeException | LinkageError notHotSpot) {
            return 0;
        }
    }
}
