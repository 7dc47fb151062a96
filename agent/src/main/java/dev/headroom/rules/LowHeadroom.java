package dev.headroom.rules;

import static dev.headroom.trace.RuleNames.CHECKPOINT_SPIKE;
import static dev.headroom.trace.RuleNames.CUBLAS_WORKSPACES;
import static dev.headroom.trace.RuleNames.DIRECT_BUFFER_GARBAGE;
import static dev.headroom.trace.RuleNames.FRAGMENTATION;
import static dev.headroom.trace.RuleNames.GRAD_IN_VALIDATION;
import static dev.headroom.trace.RuleNames.LEAK;
import static dev.headroom.trace.RuleNames.LOW_HEADROOM;
import static dev.headroom.trace.RuleNames.OUT_OF_MEMORY;

import dev.headroom.ledger.EvidenceSource;
import dev.headroom.plan.HeldOffers;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.Rule;
import dev.headroom.support.Sizes;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.Optional;

/** A device, the heap or the host is near its limit, and no other rule has said why. */
final class LowHeadroom implements Rule {
    private static final String[] CAUSES = {
        LEAK,
        CUBLAS_WORKSPACES,
        GRAD_IN_VALIDATION,
        FRAGMENTATION,
        CHECKPOINT_SPIKE,
        DIRECT_BUFFER_GARBAGE,
        OUT_OF_MEMORY,
        LOW_HEADROOM
    };

    private final Findings findings;
    private final EvidenceSource evidence;
    private final Run run;

    LowHeadroom(Findings findings, EvidenceSource evidence, Run run) {
        this.findings = findings;
        this.evidence = evidence;
        this.run = run;
    }

    @Override
    public void see(TraceRecord record) {
        if (!(record instanceof Step step)) {
            return;
        }
        for (int i = 0; i < step.devices().size(); i++) {
            DeviceMemory device = step.devices().get(i);
            // Without the allocator's counters, its cache cannot be told from other processes' use.
            long needed = run.estimated() ? device.peak() : device.needed();
            if (isNear(needed, device.capacity())
                    && !isExplained(device.name())
                    && !evidence.isOffloading(device.name())) {
                reportDevice(step, device, needed);
            }
        }
        HostMemory host = step.host();
        if (isNear(host.used(), host.limit())
                && !isExplained(Finding.HOST)
                && !isExplained(DeviceMemory.CPU)
                && !evidence.isOffloading(DeviceMemory.CPU)) {
            Optional<Prefetch> queue = prefetchOn(DeviceMemory.CPU);
            report(
                    Finding.HOST,
                    host.used(),
                    host.limit(),
                    ": " + host.describeUse() + describe(queue) + ". " + host.describeLimit(),
                    queue.isPresent()
                            ? HeldOffers.LOWER_PREFETCH
                            : "give the process more memory, or " + findOut(step));
        }
        long heap = evidence.heapKept();
        if (isNear(heap, run.heapMax()) && !isExplained(Finding.HEAP)) {
            report(Finding.HEAP, heap, run.heapMax(), " after a collection", "raise -Xmx");
        }
    }

    private void reportDevice(Step step, DeviceMemory device, long needed) {
        boolean shared = !run.estimated() && device.outside() > device.capacity() / 4;
        Optional<Prefetch> queue = prefetchOn(device.name());
        report(
                device.name(),
                needed,
                device.capacity(),
                ": " + Sizes.format(device.peak()) + " at the peak"
                        + (run.estimated()
                                ? ""
                                : ", " + Sizes.format(device.idle()) + " reserved but unusable, "
                                        + Sizes.format(device.outside()) + " outside PyTorch")
                        + describe(queue),
                shared
                        ? "stop the other processes on this GPU, or " + findOut(step)
                        : queue.isPresent() ? HeldOffers.LOWER_PREFETCH : findOut(step));
    }

    /** Whether the batch is to blame is unknown here. */
    private static String findOut(Step step) {
        return step.kind() == Kind.TICK
                ? "run java -jar headroom.jar snapshot PID --prove, which says what holds the memory and what of it you can close"
                : "run java -jar headroom.jar fit on this run's trace, which gives the batch that fits and what each other remedy would save";
    }

    private Optional<Prefetch> prefetchOn(String device) {
        return evidence.census().flatMap(census -> Prefetch.in(census, device));
    }

    private static String describe(Optional<Prefetch> queue) {
        return queue.map(found -> "; " + found.describe()).orElse("");
    }

    private static boolean isNear(long used, long limit) {
        return limit > 0 && used > limit / 10 * 9;
    }

    private boolean isExplained(String device) {
        for (String rule : CAUSES) {
            if (findings.warnedBytes(rule, device) >= 0) {
                return true;
            }
        }
        return false;
    }

    private void report(String device, long used, long limit, String parts, String fix) {
        findings.report(new Draft(LOW_HEADROOM, device, "")
                .says(used, device + " is at " + Sizes.percent(used, limit) + " of " + Sizes.format(limit) + parts)
                .at(evidence.currentLine())
                .fix(fix));
    }
}
