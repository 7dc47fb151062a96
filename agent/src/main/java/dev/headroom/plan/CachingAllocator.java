package dev.headroom.plan;

import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.DeviceMemory.LARGE_SEGMENT;
import static dev.headroom.trace.DeviceMemory.SMALL_SEGMENT;

import java.util.Comparator;
import java.util.Iterator;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A model of libtorch's CUDA caching allocator at its default settings, on one stream. */
final class CachingAllocator {
    private static final long ROUNDING = 512;
    private static final long SMALL = MIB;
    private static final long MEDIUM = 10 * MIB;

    private final long capacity;
    private final boolean expandable;
    private final NavigableSet<Block> small = new TreeSet<>(Block.BEST_FIT);
    private final NavigableSet<Block> large = new TreeSet<>(Block.BEST_FIT);
    private long nextAddress;
    private long reserved;
    private long allocated;
    private long peak;

    static final class Block {
        private static final Comparator<Block> BEST_FIT =
                Comparator.<Block>comparingLong(block -> block.size).thenComparingLong(block -> block.address);

        private final boolean isSmall;
        private final long address;
        private long size;
        private boolean inUse;
        private @Nullable Block before;
        private @Nullable Block after;

        private Block(boolean isSmall, long address, long size) {
            this.isSmall = isSmall;
            this.address = address;
            this.size = size;
        }
    }

    /** Expandable segments give back every free page, so only the pages at the edges of holes are lost. */
    CachingAllocator(long capacity, boolean expandable) {
        this.capacity = capacity;
        this.expandable = expandable;
        if (expandable) {
            small.add(new Block(true, 0, Long.MAX_VALUE / 2));
            large.add(new Block(false, 0, Long.MAX_VALUE / 2));
        }
    }

    /** Null if the device is full. */
    @Nullable
    Block allocate(long bytes) {
        long size = roundUp(Math.max(1, bytes), ROUNDING);
        if (size > capacity) {
            return null;
        }
        NavigableSet<Block> pool = size <= SMALL ? small : large;
        Block block = pool.ceiling(new Block(size <= SMALL, 0, size));
        if (block != null) {
            pool.remove(block);
        } else if ((block = newSegment(size)) == null) {
            return null;
        }
        if ((block.isSmall || expandable) ? block.size - size >= ROUNDING : block.size - size > SMALL) {
            pool.add(split(block, size));
        }
        block.inUse = true;
        allocated += block.size;
        peak = Math.max(peak, allocated);
        return expandable && allocated + large.size() * LARGE_SEGMENT + SMALL_SEGMENT > capacity ? null : block;
    }

    /** What a request takes from the device if no segment has room for it. */
    static long segmentFor(long size) {
        return size <= SMALL ? SMALL_SEGMENT : size < MEDIUM ? LARGE_SEGMENT : roundUp(size, SMALL_SEGMENT);
    }

    private @Nullable Block newSegment(long size) {
        long segment = segmentFor(size);
        if (reserved + segment > capacity) {
            releaseFreeSegments(small);
            releaseFreeSegments(large);
        }
        if (reserved + segment > capacity) {
            return null;
        }
        reserved += segment;
        nextAddress += segment;
        return new Block(size <= SMALL, nextAddress - segment, segment);
    }

    private void releaseFreeSegments(Set<Block> pool) {
        for (Iterator<Block> free = pool.iterator(); free.hasNext(); ) {
            Block block = free.next();
            if (block.before == null && block.after == null) {
                reserved -= block.size;
                free.remove();
            }
        }
    }

    private static Block split(Block block, long size) {
        Block rest = new Block(block.isSmall, block.address + size, block.size - size);
        link(rest, block.after);
        link(block, rest);
        block.size = size;
        return rest;
    }

    private static void link(Block first, @Nullable Block second) {
        first.after = second;
        if (second != null) {
            second.before = first;
        }
    }

    void free(Block freed) {
        NavigableSet<Block> pool = freed.isSmall ? small : large;
        allocated -= freed.size;
        freed.inUse = false;
        Block block = freed;
        if (freed.before != null && !freed.before.inUse) {
            block = freed.before;
            pool.remove(block);
            block.size += freed.size;
            link(block, freed.after);
        }
        Block next = block.after;
        if (next != null && !next.inUse) {
            pool.remove(next);
            block.size += next.size;
            link(block, next.after);
        }
        pool.add(block);
    }

    long peak() {
        return peak;
    }

    private static long roundUp(long bytes, long unit) {
        return (bytes + unit - 1) / unit * unit;
    }
}
