package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.DeviceMemory.LARGE_SEGMENT;
import static dev.headroom.trace.DeviceMemory.SMALL_SEGMENT;

import dev.headroom.ledger.Holdings;
import dev.headroom.ledger.Ledger;
import dev.headroom.ledger.OpenArrays;
import dev.headroom.ledger.Ration;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Counters;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * With expandable segments the allocator counts nothing as stranded, and yet it gives back only whole pages. What lies
 * free in the pages of live tensors is found from the gaps between their addresses.
 */
final class PinnedPages {

    private final OpenArrays arrays;

    private final Ledger ledger;

    /** Counted in arrays. */
    private final Ration passes;

    private final long[] latest = new long[Allocators.MAX_DEVICES];

    PinnedPages(OpenArrays arrays, Ledger ledger) {
        this.ledger = ledger;
        passes = new Ration(arrays, 1 << 20, 256);
        this.arrays = arrays;
    }

    /** The least that is stranded. It costs a pass over the arrays, so it is 0 unless a tenth of the device lies unused. */
    long on(int device, Counters now, long peak, long capacity) {
        if (capacity == 0 || now.reserved - peak < capacity / 10) {
            latest[device] = 0;
        } else if (arrays.canBeInspected() && passes.take(arrays.table().size())) {
            NavigableMap<Long, Long> blocks = new TreeMap<>();
            new Holdings(ledger).forEachStorage(Long.MAX_VALUE, (on, address, bytes, origin) -> {
                if (on == device) {
                    blocks.put(address, bytes);
                }
            });
            latest[device] = between(blocks, now.allocated);
        }
        return Math.min(latest[device], now.reserved - now.allocated);
    }

    /** Wherever the pages begin, a gap keeps at least what is left over from whole ones. Blocks of no array may lie in it. */
    static long between(NavigableMap<Long, Long> blocks, long allocated) {
        long stranded = -allocated;
        long end = 0;
        for (Map.Entry<Long, Long> block : blocks.entrySet()) {
            long page = block.getValue() <= MIB ? SMALL_SEGMENT : LARGE_SEGMENT;
            stranded += block.getValue() + (end == 0 ? 0 : Math.max(0, block.getKey() - end) % page);
            end = block.getKey() + block.getValue();
        }
        return Math.max(0, stranded);
    }
}
