package dev.headroom.rules;

import dev.headroom.ledger.EvidenceSource;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.PerDevice;
import dev.headroom.rules.core.Rule;
import dev.headroom.rules.failure.OutOfMemory;
import dev.headroom.rules.leak.Leaks;
import dev.headroom.support.Faults;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Run;
import dev.headroom.trace.TraceRecord;
import java.util.function.Consumer;

/** Runs every rule. */
public final class Rules implements Consumer<TraceRecord> {
    private final Findings findings;
    private final Rule[] rules;

    /** {@code output} gets the findings and their withdrawals, and {@code live} every change of their figures. */
    public Rules(Run run, EvidenceSource evidence, Consumer<TraceRecord> output, Consumer<Finding> live) {
        findings = new Findings(run, output, live, evidence::stackOf);
        // Causes come before their symptoms, which keep quiet when a cause stands.
        rules = new Rule[] {
            new GradInValidation(findings, run),
            new TrainModeValidation(findings),
            new CheckpointSpike(findings, run),
            new Leaks(findings, evidence, run),
            new DirectBufferGarbage(findings, evidence, run),
            new PerDevice(() -> new Fragmentation(findings, evidence, run)),
            new MallocFragmentation(findings, evidence, run),
            new LowHeadroom(findings, evidence, run),
            new OutOfMemory(findings, run)
        };
    }

    @Override
    public void accept(TraceRecord record) {
        findings.see(record);
        for (Rule rule : rules) {
            try {
                rule.see(record);
            } catch (RuntimeException | OutOfMemoryError fault) {
                // The other rules and the cures still have to see it.
                Faults.add(fault);
            }
        }
    }

    /** Restates the findings whose figures have moved since they were last stated. */
    public void finish() {
        for (Rule rule : rules) {
            rule.finish();
        }
        findings.restateAll();
    }
}
