package dev.headroom.output;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Cured;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.End;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.Tally;
import dev.headroom.trace.TraceRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Puts records into words. */
final class LogOutput implements RecordQueue.Handler {
    private static final String INDENT = System.lineSeparator() + "           ";

    private final Log target;
    private final Tally tally;
    private final Runnable awaitTrace;
    private final Supplier<Optional<Path>> tracePath;
    private final Map<Long, Finding> logged = new HashMap<>();
    private final Set<String> curesLogged = new HashSet<>();
    private final StringBuilder line = new StringBuilder();
    private boolean estimated;
    private long largeCheckpoint = -1;

    LogOutput(Log target, Tally tally, Runnable awaitTrace, Supplier<Optional<Path>> tracePath) {
        this.target = target;
        this.tally = tally;
        this.awaitTrace = awaitTrace;
        this.tracePath = tracePath;
    }

    @Override
    public void handle(TraceRecord record) {
        if (record instanceof Step step) {
            target.print(false, describe(step), record);
        } else if (record instanceof Run run) {
            estimated = run.estimated();
        } else if (record instanceof Finding finding) {
            log(finding);
        } else if (record instanceof Cleared cleared) {
            Finding finding = logged.remove(cleared.id());
            if (finding != null) {
                target.print(
                        finding.isWarning(),
                        "cleared " + finding.rule() + " on " + finding.device() + ": " + cleared.reason()
                                + (finding.sites().isEmpty() ? "" : " (it was" + Text.at(finding.sites()) + ")"),
                        record);
            }
        } else if (record instanceof Checkpoint checkpoint && checkpoint.isLarge()) {
            largeCheckpoint = checkpoint.time();
            target.print(false, describe(checkpoint), record);
        } else if (record instanceof CheckpointEnd end && end.start() == largeCheckpoint) {
            target.print(false, end.call() + end.describeCost(), record);
        } else if (record instanceof Cured cured && curesLogged.add(cured.cure())) {
            target.print(cured.cure().equals(Cure.VALIDATION.toString()), cured.describe(), record);
        } else if (record instanceof Notice notice) {
            target.print(true, Text.oneLine(notice.message()), record);
        } else if (record instanceof End end) {
            target.print(false, summary(end), record);
        }
    }

    private void log(Finding finding) {
        Finding earlier = logged.get(finding.id());
        if (earlier == null
                || finding.isMuchWorseThan(earlier)
                || (earlier.sites().isEmpty() && !finding.sites().isEmpty())) {
            logged.put(finding.id(), finding);
            // Whoever reads of a finding in the log of a killed run should find it in the trace.
            awaitTrace.run();
            target.print(finding.isWarning(), String.join(INDENT, finding.lines()), finding);
        }
    }

    private String describe(Step step) {
        line.setLength(0);
        if (step.kind() == Kind.TICK) {
            line.append("outside steps");
        } else {
            line.append("step ").append(step.step()).append(' ').append(step.kind());
        }
        for (int i = 0; i < step.devices().size(); i++) {
            DeviceMemory device = step.devices().get(i);
            if (!device.isCpu() || step.devices().size() == 1 || device.peak() >= MIB) {
                line.append("  ").append(device.name());
                figure(" allocated ", device.allocated(), true);
                figure("  reserved ", device.reserved(), device.reserved() > 0);
                figure("  peak ", device.peak(), true);
                figure(" of ", device.capacity(), device.capacity() > 0);
            }
        }
        figure("  rss ", step.host().rss(), true);
        return line.append(estimated ? "  (estimates)" : "").toString();
    }

    private void figure(String label, long bytes, boolean shown) {
        if (shown) {
            Sizes.append(line.append(label), bytes);
        }
    }

    private static String describe(Checkpoint checkpoint) {
        Checkpoint.Need need = checkpoint.need();
        String where = Text.at(checkpoint.sites());
        if (checkpoint.bytes() == 0) {
            return checkpoint.call() + where + " reads a stream of unknown size, so its need cannot be predicted";
        }
        return checkpoint.call() + " of " + Sizes.format(checkpoint.bytes()) + where
                + " will need about " + Sizes.format(need.host()) + " more host memory"
                + (need.heap() > 0 ? ", and " + Sizes.format(need.heap()) + " of free heap" : "");
    }

    private String summary(End end) {
        List<Finding> standing = tally.standing();
        long warnings = standing.stream().filter(Finding::isWarning).count();
        List<String> lines = new ArrayList<>();
        lines.add((end.detached() ? "detached after " : tally.hasSteps() ? "summary of " : "summary of a run with ")
                + tally.describeSteps() + ": "
                + (warnings == 0 ? "no warnings" : Text.count(warnings, "warning"))
                + tally.rescuers()
                        .filter(cures -> tally.death().isEmpty())
                        .map(cures -> "; without " + cures + " it would have run out of memory")
                        .orElse("")
                + (estimated ? " (figures are estimates)" : ""));
        tally.death()
                .or(tally::stop)
                .ifPresent(ending -> lines.add("the run " + Text.oneLine(ending.describe())
                        + (tally.hasSteps() ? "" : " before its first step")));
        tally.describePeaks().forEach(peak -> lines.add("peak " + peak));
        // Without "WARN", so that an alert on the log fires once for each warning.
        standing.forEach(finding -> lines.add((finding.isWarning() ? "warning " : "note ") + finding.rule()
                + Text.at(finding.sites()) + ": " + Text.oneLine(finding.message())));
        tally.cured().forEach(cured -> lines.add(cured.describe()));
        if (end.agentErrors() > 0) {
            lines.add(Text.count(end.agentErrors(), "error") + " inside the agent");
        }
        tracePath
                .get()
                .ifPresent(path ->
                        lines.add("review it with: java -jar headroom.jar report " + Text.oneLine(path.toString())));
        return String.join(INDENT, lines);
    }
}
