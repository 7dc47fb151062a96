package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.HostProbe;
import dev.headroom.probe.NativeCures;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Settings;
import dev.headroom.trace.Step;
import java.util.function.Consumer;

/** Switches the CUDA allocator to expandable segments, and has glibc give back what it strands. */
final class FragmentationCure {
    /** As much as cure=leaks lets pile up. A small process takes only about four times this in all. */
    private static final long WORTH_A_TRIM = 64 * MIB;

    private static final String SEGMENTS = "has switched the CUDA allocator to expandable segments";

    final Savings savings;

    private final HostProbe host;
    private long leastOverhead = Long.MAX_VALUE;
    private long mostInUse;
    private boolean trimmed;

    FragmentationCure(HostProbe host, boolean switched, Cures.Listener listener) {
        this.host = host;
        savings = new Savings(Cure.FRAGMENTATION, listener, (count, size) -> {
            long trims = count - (switched ? 1 : 0);
            String trimming =
                    "has had glibc give back " + size + " of freed host memory, in " + Text.count(trims, "trim");
            return !switched ? trimming : trims == 0 ? SEGMENTS : SEGMENTS + ", and " + trimming;
        });
        savings.add(switched ? 1 : 0, 0);
    }

    /** Returns the settings that now hold. {@code refusals} is told why they are the same. */
    static Settings switchSegments(Settings settings, Consumer<String> refusals) {
        String chosen = settings.cudaAllocator();
        // libtorch forgets the earlier settings, so they are given again.
        String wanted = (chosen.isEmpty() || chosen.endsWith(",") ? chosen : chosen + ",") + "expandable_segments:True";
        if (settings.hasExpandableSegments()) {
            return settings;
        } else if (chosen.contains("expandable_segments") || settings.usesMallocAsync()) {
            refusals.accept(Settings.CUDA_ALLOCATOR + " has chosen otherwise");
        } else if (NativeCures.lacksVirtualMemory()) {
            refusals.accept("a GPU's driver does not support expandable segments");
        } else if (NativeCures.configureCudaAllocator(wanted)) {
            return settings.with(Settings.CUDA_ALLOCATOR, wanted);
        } else {
            refusals.accept("this libtorch would not take the setting; add expandable_segments:True to "
                    + Settings.CUDA_ALLOCATOR);
        }
        return settings;
    }

    /**
     * Trims on the step's own thread, which on a busy machine would outrun any other. Pages that the next step needs again
     * would cost a fault each, so they are let be.
     */
    void see(Step step) {
        if (step.devices().isEmpty() || !step.devices().get(0).isCpu()) {
            return;
        }
        HostMemory now = step.host();
        DeviceMemory cpu = step.devices().get(0);
        long overhead = now.rss() - now.direct() - (cpu.allocated() - now.buffers()) - now.heapCommitted();
        mostInUse = Math.max(mostInUse, cpu.peak() - cpu.retained());
        leastOverhead = trimmed ? overhead : Math.min(leastOverhead, overhead);
        trimmed = overhead - leastOverhead > Math.max(WORTH_A_TRIM, 2 * mostInUse);
        if (trimmed) {
            trim();
        }
    }

    private void trim() {
        long before = host.freshRss();
        NativeCures.trimMalloc();
        long returned = before - host.freshRss();

        if (returned >= WORTH_A_TRIM / 4) {
            savings.add(1, returned);
        }
    }
}
