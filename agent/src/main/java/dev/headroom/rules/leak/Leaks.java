package dev.headroom.rules.leak;

import dev.headroom.ledger.Balance;
import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.LedgerSnapshot;
import dev.headroom.ledger.Progress;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.Rule;
import dev.headroom.trace.Census;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** At the end of each of the ledger's intervals, has each group of accounts and each figure that is in none judged alone. */
public final class Leaks implements Rule {
    private final Findings findings;
    private final EvidenceSource evidence;
    private final Run run;
    private final Gauges gauges;
    private final History history = new History();
    private final Map<String, LeakWatch> accountWatches = new LinkedHashMap<>();
    private final Map<String, LeakWatch> gaugeWatches = new LinkedHashMap<>();
    private final Map<String, Subject> gaugeSubjects = new HashMap<>();

    private record Due(AccountGroup group, LeakWatch watch, GrowthRate rate) {}

    public Leaks(Findings findings, EvidenceSource evidence, Run run) {
        this.findings = findings;
        this.evidence = evidence;
        this.run = run;
        gauges = new Gauges(findings, evidence, run);
    }

    @Override
    public void see(TraceRecord record) {
        if (record instanceof Step step) {
            LedgerSnapshot ledger = evidence.takeSnapshot().orElse(null);
            if (ledger != null) {
                judge(ledger, step, false);
            } else if (step.kind() == Kind.TICK && !history.isEmpty()) {
                lookForFreed();
            }
        } else if (record instanceof Census census && census.at() == Census.Moment.FAILURE) {
            evidence.takeSnapshot()
                    .ifPresent(ledger -> findings.latestStep().ifPresent(step -> judge(ledger, step, true)));
        }
    }

    @Override
    public void finish() {
        accountWatches.values().forEach(watch -> watch.runEnded(history.latest().at()));
    }

    private void judge(LedgerSnapshot ledger, Step step, boolean failed) {
        if (history.isEmpty()) {
            history.add(new Reading(
                    new LedgerSnapshot(Progress.START, Progress.START, List.of(), Map.of(), 0, false), step, Map.of()));
        }
        Reading reading = gauges.read(ledger, step);
        history.add(reading);
        GrowthContext context = new GrowthContext(history, run, evidence, findings, failed);
        judgeAccounts(context);
        reading.gauges().forEach((name, bytes) -> judgeGauge(name, bytes, context));
        watches().forEach(watch -> watch.publish(reading.at(), this::watches));
    }

    private Stream<LeakWatch> watches() {
        return Stream.concat(accountWatches.values().stream(), gaugeWatches.values().stream());
    }

    /** A program that has unloaded a model may then allocate nothing for a long time. */
    private void lookForFreed() {
        for (AccountGroup group : AccountGroup.in(evidence.accounts())) {
            LeakWatch watch = accountWatches.get(group.name());
            long weight = group.sum(Balance::uncured).weight();
            if (watch != null && watch.isStated() && weight < watch.growth().high()) {
                watch.advance(group, weight, OptionalLong.of(0), history.latest());
            }
        }
    }

    private void judgeAccounts(GrowthContext context) {
        List<Due> due = advance(context.reading().ledger().accounts(), context);
        List<Due> unproven = due.stream()
                .filter(each -> each.group.wantsProof(each.rate, context))
                .toList();
        if (evidence.hasJustWalked() && unproven.stream().noneMatch(each -> each.group.isUrgent(each.rate, context))) {
            due.removeIf(each -> !each.watch.isStated() && each.group.wantsProof(each.rate, context));
        } else if (!unproven.isEmpty() && evidence.prove(toBeNamed(unproven))) {
            // What is kept and what is garbage no longer go together.
            due = advance(evidence.accounts(), context);
        }
        due.forEach(each -> each.watch.judge(each.group, each.rate, context));
    }

    /** What is kept outside steps is rarely reported, and so not worth a second walk for the name of its keeper. */
    private static List<Integer> toBeNamed(List<Due> unproven) {
        return unproven.stream()
                .filter(each -> !each.rate.isOutsideSteps())
                .map(each -> each.group.leader())
                .toList();
    }

    private List<Due> advance(List<Balance> accounts, GrowthContext context) {
        List<Due> due = new ArrayList<>();
        Map<String, LeakWatch> absorbed = new HashMap<>(accountWatches);
        for (AccountGroup group : AccountGroup.in(accounts)) {
            LeakWatch watch = accountWatches.computeIfAbsent(group.name(), name -> new LeakWatch(findings, name));
            absorbed.remove(group.name());
            watch.advance(group, group.sum(Balance::uncured).weight(), OptionalLong.of(0), context.reading());
            watch.rateIfDue(group, context).ifPresent(rate -> due.add(new Due(group, watch, rate)));
        }
        absorbed.values().forEach(watch -> watch.withdraw("it is now reported with the line that it is computed from"));
        accountWatches.keySet().removeAll(absorbed.keySet());
        return due;
    }

    private void judgeGauge(String name, long bytes, GrowthContext context) {
        boolean isHosts = name.equals(Finding.HOST) || name.equals(Finding.HEAP);
        Subject subject =
                gaugeSubjects.computeIfAbsent(name, key -> isHosts ? new HostGrowth(name) : new Unattributed(name));
        LeakWatch watch = gaugeWatches.computeIfAbsent(name, key -> new LeakWatch(findings, "in no array"));
        if (name.equals(Finding.HEAP)) {
            // A heap that has run out is emptied as the error unwinds the stack, which disproves nothing.
            if (context.failed() || findings.hasAny(RuleNames.OUT_OF_MEMORY, name)) {
                return;
            }
            watch.takeFallForCorrection(bytes);
        }
        Growth growth = watch.advance(subject, bytes, OptionalLong.empty(), context.reading());
        if (subject instanceof Unattributed unattributed) {
            unattributed.seekLine(growth, evidence);
        }
        if (!name.equals(Finding.HEAP) || !gauges.isHeapInDoubt()) {
            watch.rateIfDue(subject, context).ifPresent(rate -> watch.judge(subject, rate, context));
        }
    }
}
