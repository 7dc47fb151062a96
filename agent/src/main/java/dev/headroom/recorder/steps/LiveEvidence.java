package dev.headroom.recorder.steps;

import dev.headroom.ledger.AccountDetails;
import dev.headroom.ledger.Balance;
import dev.headroom.ledger.Details;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.Holdings;
import dev.headroom.ledger.LedgerSnapshot;
import dev.headroom.ledger.Proof;
import dev.headroom.ledger.Suspects;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.NativeOffload;
import dev.headroom.sites.Origin;
import dev.headroom.trace.Census;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** What the recorder can find out on request. Rules ask only while a record is being delivered to them. */
final class LiveEvidence implements EvidenceSource {
    private final Sources sources;
    private final Meter meter;
    private final Intervals intervals;
    private final CensusTaker censuses;
    private final @Nullable AllocationWindow window;
    private int walks;
    private int walkedIn;
    private @Nullable Runnable naming;

    LiveEvidence(
            Sources sources,
            Meter meter,
            Intervals intervals,
            CensusTaker censuses,
            @Nullable AllocationWindow window) {
        this.sources = sources;
        this.meter = meter;
        this.intervals = intervals;
        this.censuses = censuses;
        this.window = window;
    }

    @Override
    public Optional<Census> census() {
        return censuses.take(Census.Moment.SUSPICION);
    }

    @Override
    public Optional<LedgerSnapshot> takeSnapshot() {
        if (naming != null && sources.arrays().interval() > walkedIn) {
            Runnable due = naming;
            naming = null;
            due.run();
        }
        return intervals.takeSnapshot();
    }

    @Override
    public List<Balance> accounts() {
        if (sources.arrays().canBeInspected()) {
            meter.ledger.update();
        }
        return meter.ledger.balances();
    }

    @Override
    public AccountDetails describe(List<Integer> accounts) {
        return Details.of(meter.ledger, accounts);
    }

    /** Each waits an interval longer than the one before. */
    @Override
    public boolean hasJustWalked() {
        return sources.arrays().interval() - walkedIn < walks;
    }

    @Override
    public boolean prove(List<Integer> wanted) {
        Optional<Proof> proof =
                new Suspects(meter.ledger, wanted).prove(sources.probes().reachability());
        proof.ifPresent(found -> {
            walks++;
            walkedIn = sources.arrays().interval();
            naming = found.name(wanted).orElse(naming);
        });
        return proof.isPresent();
    }

    @Override
    public Optional<List<String>> graphCarriers(String device) {
        return new Holdings(meter.ledger).graphCarriers(Allocators.index(device));
    }

    @Override
    public OptionalLong nativeBytes() {
        return sources.probes().allocators() instanceof ExactAllocators
                ? sources.probes().host().nativeBytes(meter.fresh(Allocators.CPU))
                : OptionalLong.empty();
    }

    @Override
    public long heapKept() {
        return sources.probes().host().heapKept();
    }

    @Override
    public void suspect(Object rule, boolean suspicious) {
        if (sources.stacks().suspect(rule, suspicious)) {
            recordAllocations(rule);
        }
    }

    @Override
    public void recordAllocations(Object rule) {
        if (window != null) {
            window.suspect(rule);
        }
    }

    @Override
    public List<String> currentLine() {
        return Origin.lines(sources.stacks().here());
    }

    @Override
    public boolean isOffloading(String device) {
        return sources.probes().allocators() instanceof ExactAllocators
                && NativeOffload.copyNanos(Allocators.index(device)) > 0;
    }

    @Override
    public List<String> stackOf(String line) {
        return sources.stacks().stackOf(line);
    }
}
