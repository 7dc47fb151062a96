package dev.headroom.review;

import dev.headroom.plan.Peak;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Census;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Tally;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The verdict, the findings by cost, the peaks, and who held the memory. */
public final class TextReport {
    private static final int ROWS = 5;

    private static final int DETAILS = 8;

    /** A detail under this share of the peak is left out. */
    private static final int NOTABLE_SHARE = 100;

    private final PrintWriter out;
    private final Set<String> fixesPrinted = new HashSet<>();

    private TextReport(PrintWriter out) {
        this.out = out;
    }

    public static void print(List<Review> reviews, PrintWriter out) {
        TextReport report = new TextReport(out);
        if (reviews.size() == 1) {
            report.printRun(reviews.get(0));
        } else {
            report.printFleet(reviews);
        }
    }

    private void printFleet(List<Review> reviews) {
        Fleet fleet = Fleet.of(reviews);
        line(0, fleet.headline());
        heading("Findings", !fleet.groups().isEmpty());
        for (Fleet.Group group : fleet.groups()) {
            print(group.finding());
            line(
                    3,
                    "in " + group.runs().size() + " of " + reviews.size() + " runs"
                            + (group.runs().size() < reviews.size() ? ": " + String.join(", ", group.runs()) : ""));
        }
        heading("Runs", true);
        for (Review review : reviews) {
            line(1, review.name() + ": " + review.verdict().headline());
            line(3, review.tally.describeSteps() + "; peak " + String.join("; ", review.tally.describePeaks()));
            review.notes.forEach(note -> line(3, "note: " + note));
        }
    }

    private void printRun(Review review) {
        List<Finding> findings = review.tally.standing().stream()
                .sorted(RunText.causeFirst(review))
                .toList();
        Verdict verdict = review.verdict().before(findings);
        line(0, verdict.headline());
        verdict.details().forEach(detail -> line(0, detail));
        if (!verdict.fix().isEmpty()) {
            line(0, "Fix: " + verdict.fix());
        }
        heading("Findings", !findings.isEmpty());
        findings.forEach(this::print);
        List<Remedy> remedies = RunText.otherRemedies(review);
        heading("Other remedies", !remedies.isEmpty());
        remedies.forEach(remedy -> line(1, "- " + remedy.text()));
        if (!remedies.isEmpty()) {
            line(1, FitNotes.NOT_IN_DJL);
        }
        heading("Cures", !RunText.cures(review).isEmpty());
        RunText.cures(review).forEach(cure -> line(1, cure));

        heading("Models", !review.models.all().isEmpty());
        review.models.all().forEach(model -> line(1, model.describe()));

        heading("Peaks", true);
        review.tally.describePeaks().forEach(peak -> line(1, peak));
        RunText.caches(review).forEach(cache -> line(1, cache));
        Fit.ofGpu(review).ifPresent(fit -> line(1, fit.answer().get(0) + " The command fit says more."));
        for (Tally.Peak top : review.tally.notablePeaks()) {
            review.peak(top.device())
                    .ifPresentOrElse(peak -> print(peak, top), () -> printOwners(review, top.device()));
        }
        review.peakHost().ifPresent(host -> {
            heading(
                    "Who held the host, at " + Sizes.format(host.rss()) + ", " + review.timeline.fullestHostMoment(),
                    true);
            host.parts().forEach((owner, bytes) -> row(bytes, owner));
        });
        heading(
                "Largest tensors, " + review.tensorsCounted(),
                !review.largestTensors().isEmpty());
        review.largestTensors().stream()
                .limit(ROWS)
                .forEach(tensor -> row(
                        tensor.bytes(),
                        (tensor.count() > 1 ? "each of " + tensor.count() + " " : "") + tensor.tensor() + " on "
                                + tensor.device() + ", " + tensor.holder()
                                + (tensor.line().isEmpty() ? "" : ", from " + tensor.line())));
        if (review.highestPeak().isEmpty()) {
            heading("Blocks whose forward adds most", !review.leafBlocks().isEmpty());
            review.leafBlocks().stream().limit(ROWS).forEach(block -> row(block.bytes(), block.path()));
        }
        heading("Run", true);
        line(1, review.name() + ": " + RunText.facts(review));
        review.notes.forEach(note -> line(1, "note: " + note));
    }

    private void print(Peak peak, Tally.Peak top) {
        heading(
                (RunText.isThePeak(peak, top) ? "The peak of " : "Near the peak of ") + peak.device() + ": "
                        + Sizes.format(peak.bytes()) + ", " + RunText.moment(peak, top),
                true);
        Peak.totals(peak.shares(), Peak.Share::part).forEach((part, bytes) -> {
            row(bytes, part);
            long least = peak.bytes() / NOTABLE_SHARE;
            if (part.equals(Purpose.ACTIVATIONS.label()) && !peak.byBlock().isEmpty() && bytes > least) {
                printDetails("by type of layer", peak.byLayer(), least);
                printDetails("by block, with its children", peak.byPartOfTheModel(), least);
            } else {
                Map<String, Long> places = Peak.totals(
                        peak.shares().stream()
                                .filter(share -> share.part().equals(part))
                                .toList(),
                        TextReport::whereFrom);
                printDetails("", places.keySet().equals(Set.of("")) || bytes <= least ? Map.of() : places, least);
            }
        });
        if (!peak.describeSpare().isEmpty()) {
            line(1, peak.describeSpare());
        }
    }

    private void printDetails(String title, Map<String, Long> largestFirst, long least) {
        if (!title.isEmpty() && !largestFirst.isEmpty()) {
            line(6, title + ":");
        }
        long shown = largestFirst.values().stream()
                .filter(bytes -> bytes > least)
                .limit(DETAILS)
                .count();
        long rest = largestFirst.values().stream()
                .skip(shown)
                .mapToLong(Long::longValue)
                .sum();
        largestFirst.entrySet().stream()
                .limit(shown)
                .forEach(detail -> line(
                        7,
                        Sizes.format(detail.getValue()) + " "
                                + (detail.getKey().isEmpty() ? "from unknown lines" : detail.getKey())));
        if (rest > least) {
            line(7, Sizes.format(rest) + " in " + Text.count(largestFirst.size() - shown, "other"));
        }
    }

    private static String whereFrom(Peak.Share share) {
        return ((share.line().isEmpty() ? "" : "at " + share.line())
                        + (share.block().isEmpty() ? "" : " in " + share.block()))
                .strip();
    }

    private void printOwners(Review review, String device) {
        review.peakSplit(device).ifPresent(split -> {
            heading(
                    "Who held " + device + ", at " + Sizes.format(split.allocated()) + ", "
                            + review.peakCounted(device),
                    true);
            split.parts().forEach((owner, bytes) -> {
                row(bytes, owner);
                if (owner.equals(Census.Split.MANAGED)) {
                    review.peakManagers(device).entrySet().stream()
                            .limit(ROWS)
                            .forEach(manager -> line(7, Sizes.format(manager.getValue()) + " on " + manager.getKey()));
                }
            });
        });
    }

    private void print(Finding finding) {
        List<String> lines = new ArrayList<>(finding.linesBeforeFix());
        lines.addAll(Finding.fixLines(fixesPrinted.add(finding.fix()) ? finding.fix() : "the same as above"));
        line(1, lines.get(0));
        lines.stream().skip(1).forEach(text -> line(3, text));
    }

    private void heading(String text, boolean shown) {
        if (shown) {
            out.println();
            line(0, text);
        }
    }

    private void row(long bytes, String text) {
        if (bytes != 0) {
            line(1, String.format("%8s  %s", Sizes.format(bytes), text));
        }
    }

    private void line(int depth, String text) {
        out.println("  ".repeat(depth) + Text.oneLine(text));
    }
}
