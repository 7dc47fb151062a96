package dev.headroom.rules;

import static dev.headroom.trace.RuleNames.FRAGMENTATION;
import static dev.headroom.trace.RuleNames.LEAK;

import dev.headroom.ledger.EvidenceSource;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.PerDevice;
import dev.headroom.rules.failure.FragmentationFix;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Census;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import java.util.Comparator;
import java.util.List;

/** Free memory is stranded in the CUDA allocator of a device that is short, or the allocator keeps flushing its cache. */
final class Fragmentation implements PerDevice.DeviceRule {
    private static final int STEPS_STRANDED = 3;
    private static final int TICKS_STRANDED = 16;
    private static final int FLUSHES = 3;
    /** Flushes further apart than this cost nothing to speak of. */
    private static final int STEPS_BETWEEN_FLUSHES = 200;

    private final Findings findings;
    private final EvidenceSource evidence;
    private final Run run;
    private boolean hasSteps;
    private long firstIdle;
    private long strandedSteps;
    private long reportedIdle;
    private long flushes = -1;
    private long flushingSteps;
    private long stepsSinceFlush;

    Fragmentation(Findings findings, EvidenceSource evidence, Run run) {
        this.findings = findings;
        this.evidence = evidence;
        this.run = run;
    }

    @Override
    public void see(Step step, DeviceMemory device) {
        hasSteps |= step.kind() != Kind.TICK;
        if (device.capacity() > 0 && (step.kind() != Kind.TICK || !hasSteps)) {
            judgeStranded(device);
            judgeFlushes(device);
        }
    }

    private void judgeStranded(DeviceMemory device) {
        // Wholly free segments are given back on demand, so a new segment can have them too.
        long obtainable = Math.max(0, device.capacity() - device.outside() - device.allocated() - device.stranded());
        long idle = device.idle();
        boolean isShort = idle > device.capacity() / 5 && obtainable < Math.min(idle, device.capacity() / 3);
        // Stranded bytes that are shrinking are a cached segment being filled.
        strandedSteps = isShort && (strandedSteps == 0 || idle > firstIdle - firstIdle / 20) ? strandedSteps + 1 : 0;
        firstIdle = strandedSteps == 1 ? idle : firstIdle;
        if (strandedSteps >= (hasSteps ? STEPS_STRANDED : TICKS_STRANDED)
                && idle > 2 * reportedIdle
                && findings.warnedBytes(LEAK, device.name()) < idle) {
            reportedIdle = idle;
            report(
                    device,
                    idle,
                    Sizes.format(idle) + " of " + device.name()
                            + " is reserved but unusable, in gaps between live tensors, so a request above "
                            + Sizes.format(obtainable) + " can fail with only " + Sizes.format(device.allocated())
                            + " of "
                            + Sizes.format(device.capacity()) + " allocated",
                    true);
        }
    }

    private void judgeFlushes(DeviceMemory device) {
        // A request that is simply too large is retried too, and then fails.
        long total = device.retries() - device.failures();
        boolean flushed = flushes >= 0 && total > flushes;
        flushes = total;
        stepsSinceFlush = flushed ? 0 : stepsSinceFlush + 1;
        flushingSteps = stepsSinceFlush > STEPS_BETWEEN_FLUSHES ? 0 : flushingSteps;
        long unused = device.capacity() - device.outside() - device.peak();
        if (flushed
                && unused > device.capacity() / 10
                && findings.warnedBytes(LEAK, device.name()) < 0
                && ++flushingSteps == FLUSHES) {
            report(
                    device,
                    unused,
                    device.name() + " has run full and flushed its cache " + total
                            + " times, though the step needs only "
                            + Sizes.format(device.peak()) + " of " + Sizes.format(device.capacity())
                            + ": cached segments do not fit the next request, and each flush stalls the device",
                    false);
        }
    }

    private void report(DeviceMemory device, long bytes, String message, boolean pinned) {
        List<String> lines = !pinned
                ? List.of()
                : evidence.census().stream()
                        .flatMap(census -> census.holders().stream())
                        .filter(holder -> holder.device().equals(device.name())
                                && holder.keeper() != Census.Keeper.PARAMETERS
                                && holder.settled() > 0)
                        .flatMap(holder -> holder.sites().stream())
                        .sorted(Comparator.comparingLong(Census.Site::bytes).reversed())
                        .map(Census.Site::line)
                        .toList();
        findings.report(new Draft(FRAGMENTATION, device.name(), "")
                .says(bytes, message)
                .at(
                        lines.isEmpty() ? evidence.currentLine() : lines,
                        lines.isEmpty()
                                ? "in the step that ends here"
                                : "which made the largest of the tensors that stay")
                .fix(FragmentationFix.of(run)));
    }
}
