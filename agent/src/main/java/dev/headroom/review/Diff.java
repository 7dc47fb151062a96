package dev.headroom.review;

import dev.headroom.plan.Peak;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Census;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Tally;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What changed from one run to another. Each list has the largest growth first.
 *
 * @param parts of the peaks, where both traces have them
 */
public record Diff(
        String headline,
        Verdict.Status status,
        List<Change> peaks,
        List<Change> parts,
        List<Change> owners,
        List<Change> blocks,
        List<Finding> newFindings,
        List<Finding> goneFindings,
        List<String> notes) {
    static final String HOST = "host rss";

    private static final int ROWS = 10;

    public record Change(String name, long before, long after, long change) {}

    public static Diff of(Review before, Review after) {
        List<String> notes = new ArrayList<>(cautions("the first trace", before, after));
        notes.addAll(cautions("the second trace", after, after));
        List<Change> peaks = compare(before, after, Diff::peaks, true);
        List<Finding> added = onlyIn(after, before);
        DiffVerdict verdict = DiffVerdict.of(before, after, peaks, added);
        boolean haveParts =
                before.highestPeak().isPresent() && after.highestPeak().isPresent();
        return new Diff(
                verdict.headline(),
                verdict.status(),
                peaks,
                haveParts ? compare(before, after, Diff::parts, false) : List.of(),
                compare(before, after, Diff::owners, false),
                compare(
                        before,
                        after,
                        review -> review.leafBlocks().stream()
                                .collect(Collectors.toMap(Blocks.Block::path, Blocks.Block::bytes, Long::sum)),
                        false),
                added,
                onlyIn(before, after),
                notes);
    }

    private static Map<String, Long> parts(Review review) {
        Map<String, Long> parts = new HashMap<>();
        for (Tally.Peak top : review.tally.notablePeaks()) {
            review.peak(top.device())
                    .ifPresent(peak -> Peak.totals(peak.shares(), share -> top.device() + " " + share.part())
                            .forEach(parts::put));
        }
        return parts;
    }

    /** What makes a trace a doubtful thing to compare with. */
    static List<String> cautions(String name, Review review, Review other) {
        List<String> cautions = new ArrayList<>();
        review.notes.forEach(note -> cautions.add(name + ": " + note));
        if (!review.endedWell()) {
            cautions.add(name + (review.end == null ? " has no end record" : " is not of a whole run")
                    + ", so its peak may be too low");
        }
        if (review.run.estimated() != other.run.estimated()) {
            cautions.add("one run's figures are estimates and the other's are not, so they do not compare well");
        }
        return cautions;
    }

    private static Map<String, Long> peaks(Review review) {
        Map<String, Long> peaks = Gate.peaks(review);
        peaks.put(HOST, review.tally.rssPeak());
        return peaks;
    }

    private static Map<String, Long> owners(Review review) {
        Map<String, Long> owners = new HashMap<>();
        for (Tally.Peak peak : review.tally.peaks()) {
            review.peakSplit(peak.device())
                    .ifPresent(split ->
                            split.parts().forEach((owner, bytes) -> owners.put(peak.device() + " " + owner, bytes)));
            // Each byte is in one row.
            review.peakManagers(peak.device()).forEach((manager, bytes) -> {
                owners.put(peak.device() + " arrays on " + manager, bytes);
                owners.computeIfPresent(
                        peak.device() + " " + Census.Split.MANAGED, (name, all) -> Math.max(0, all - bytes));
            });
        }
        return owners;
    }

    private static List<Change> compare(
            Review before, Review after, Function<Review, Map<String, Long>> figures, boolean withEquals) {
        Map<String, Long> old = figures.apply(before);
        Map<String, Long> now = figures.apply(after);
        return Stream.concat(old.keySet().stream(), now.keySet().stream())
                .distinct()
                .map(name -> new Change(
                        name,
                        old.getOrDefault(name, 0L),
                        now.getOrDefault(name, 0L),
                        now.getOrDefault(name, 0L) - old.getOrDefault(name, 0L)))
                .filter(change -> withEquals || change.change != 0)
                .sorted(Comparator.comparingLong(Change::change).reversed().thenComparing(Change::name))
                .toList();
    }

    /** Lines move as code is edited, so findings are matched by their rule and device. */
    private static List<Finding> onlyIn(Review review, Review other) {
        List<List<Object>> others =
                other.tally.standing().stream().map(Diff::keyOf).collect(Collectors.toCollection(ArrayList::new));
        List<Finding> only = new ArrayList<>();
        for (Finding finding : review.tally.standing()) {
            if (!others.remove(keyOf(finding))) {
                only.add(finding);
            }
        }
        return only;
    }

    private static List<Object> keyOf(Finding finding) {
        return List.of(finding.rule(), finding.level(), finding.device());
    }

    public void print(PrintWriter out) {
        out.println(Text.oneLine(headline));
        newFindings.forEach(finding -> out.println("new:  " + Text.oneLine(Verdict.cite(finding))));
        goneFindings.forEach(finding -> out.println("gone: " + Text.oneLine(Verdict.cite(finding))));
        print(out, "Peaks", peaks);
        print(out, parts.isEmpty() ? "Owners at the peak" : "Parts of the peak", parts.isEmpty() ? owners : parts);
        print(out, "Blocks, without their children", blocks);
        notes.forEach(note -> out.println("note: " + Text.oneLine(note)));
    }

    private static void print(PrintWriter out, String heading, List<Change> changes) {
        out.println(heading + (changes.isEmpty() ? ": no change" : ""));
        List<Change> largestFirst = changes.stream()
                .sorted(Comparator.comparingLong(change -> -Math.abs(change.change)))
                .toList();
        List<Change> rest = largestFirst.stream().skip(ROWS).toList();
        Stream.concat(largestFirst.stream().limit(ROWS), rest.isEmpty() ? Stream.empty() : Stream.of(sum(rest)))
                .forEach(change -> out.printf(
                        "  %9s  %s, from %s to %s%n",
                        (change.change > 0 ? "+" : "") + Sizes.format(change.change),
                        Text.oneLine(change.name),
                        Sizes.format(change.before),
                        Sizes.format(change.after)));
    }

    private static Change sum(List<Change> changes) {
        long before = changes.stream().mapToLong(Change::before).sum();
        long after = changes.stream().mapToLong(Change::after).sum();
        return new Change(Text.count(changes.size(), "other"), before, after, after - before);
    }
}
