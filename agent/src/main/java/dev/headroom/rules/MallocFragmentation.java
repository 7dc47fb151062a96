package dev.headroom.rules;

import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.RuleNames.FRAGMENTATION;

import dev.headroom.ledger.EvidenceSource;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.Rule;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Census;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Run;
import dev.headroom.trace.Settings;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.Comparator;
import java.util.List;

/** Free memory is stranded in glibc, between the small tensors that stay. */
final class MallocFragmentation implements Rule {
    private static final long COSTLY_BYTES = 256 * MIB;

    private final Findings findings;
    private final EvidenceSource evidence;
    private final Run run;
    private long baseline;
    private long mostHeap;
    private long mostInUse;
    private long lastUnexplained;

    /** The first look comes early, and only learns what is in use. */
    private long judgeAt = COSTLY_BYTES / 2;

    /** The most of the unexplained memory that was in use, as by the native objects of many small arrays. */
    private long mostBesidesTensors = Long.MIN_VALUE;

    MallocFragmentation(Findings findings, EvidenceSource evidence, Run run) {
        this.findings = findings;
        this.evidence = evidence;
        this.run = run;
    }

    @Override
    public void see(TraceRecord record) {
        if (!(record instanceof Step step)
                || step.devices().isEmpty()
                || !step.devices().get(0).isCpu()
                || run.estimated()) {
            return;
        }
        HostMemory host = step.host();
        DeviceMemory cpu = step.devices().get(0);
        long outsideTensors = host.direct() - host.buffers();
        // The heap's pages stay resident after a collection, and a collector spreads over more than it uses at once.
        mostHeap = Math.max(mostHeap, host.heap());
        long heap = Math.min(host.heapCommitted(), 2 * mostHeap);
        if (baseline == 0) {
            baseline = host.rss() - host.heap() - outsideTensors - cpu.allocated();
        }
        // What the program has needed once it may need again, so malloc is right to keep that much.
        mostInUse = Math.max(mostInUse, cpu.peak() + outsideTensors);
        long unexplained = host.rss() - baseline - heap - mostInUse;
        evidence.suspect(
                this,
                unexplained > Math.max(COSTLY_BYTES, mostInUse) / 4 * 3
                        && judgeAt <= COSTLY_BYTES
                        && unexplained > lastUnexplained);
        lastUnexplained = unexplained;
        if (unexplained > Math.max(judgeAt, mostInUse)) {
            judgeAt = unexplained <= COSTLY_BYTES ? COSTLY_BYTES : unexplained + unexplained / 4;
            evidence.census().ifPresent(census -> judge(census, cpu, unexplained));
        }
    }

    private void judge(Census census, DeviceMemory cpu, long unexplained) {
        long stranded = census.host().mallocFree();
        long besidesTensors = unexplained - stranded;
        mostBesidesTensors = Math.max(mostBesidesTensors, besidesTensors);
        long onceNeeded = mostInUse + mostBesidesTensors - besidesTensors;
        if (unexplained <= COSTLY_BYTES
                || stranded - (onceNeeded - cpu.allocated()) < Math.max(COSTLY_BYTES, onceNeeded)) {
            return;
        }
        List<String> lines = census.holders().stream()
                .filter(holder -> holder.device().equals(cpu.name())
                        && holder.keeper() != Census.Keeper.PARAMETERS
                        && holder.settled() > 0)
                .sorted(Comparator.comparingLong(Census.Holder::arrays).reversed())
                .flatMap(holder -> holder.sites().stream()
                        .sorted(Comparator.comparingLong(Census.Site::count).reversed()))
                .map(Census.Site::line)
                .toList();
        String keepInJava = "keep small results in Java arrays";
        findings.report(new Draft(FRAGMENTATION, Finding.HOST, "")
                .says(
                        stranded,
                        "glibc holds " + Sizes.format(stranded)
                                + " of freed host memory that it cannot give back, though tensors never needed more than "
                                + Sizes.format(mostInUse))
                .at(
                        lines.isEmpty() ? evidence.currentLine() : lines,
                        lines.isEmpty() ? "" : "whose arrays stay between the freed blocks")
                .fix(
                        run.configuration().has(Settings.MMAP_THRESHOLD)
                                ? keepInJava
                                : "start the JVM with MALLOC_MMAP_THRESHOLD_=131072 in its environment, or "
                                        + keepInJava)
                .curedBy(Cure.FRAGMENTATION));
    }
}
