package dev.headroom.review;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Whether the second of two runs is as well as the first. It is said to be only where both traces can show that. */
record DiffVerdict(Verdict.Status status, String headline) {
    /** The host's figure moves with the JVM's collections, so only a rise by this share and this size counts. */
    private static final int HOST_SHARE = 4;

    private static final long LEAST_HOST_RISE = 256 * MIB;

    static DiffVerdict of(Review before, Review after, List<Diff.Change> peaks, List<Finding> newFindings) {
        Optional<Diff.Change> device = peaks.stream()
                .filter(peak -> !peak.name().equals(Diff.HOST) && peak.change() != 0)
                .max(Comparator.comparingLong(peak -> Math.abs(peak.change())));
        Optional<Diff.Change> host = peaks.stream()
                .filter(peak -> peak.name().equals(Diff.HOST)
                        && peak.change() > Math.max(LEAST_HOST_RISE, peak.before() / HOST_SHARE))
                .findFirst();
        long added = newFindings.stream().filter(Finding::isWarning).count();
        long old = after.warnings().size() - added;
        boolean areWhole = before.endedWell() && after.endedWell();
        List<String> sentences = new ArrayList<>();
        if (!areWhole) {
            sentences.add("The " + (after.endedWell() ? "first" : "second")
                    + " run did not reach its end, so the peaks may not compare.");
        }
        sentences.add(device.map(peak -> describe("The peak of " + peak.name(), peak))
                        .orElse("No device has a different peak")
                + (added > 0 ? ", with " + Text.count(added, "new warning") : "") + ".");
        host.ifPresent(peak -> sentences.add(describe("The host's peak", peak) + "."));
        inputs(before, after).ifPresent(sentences::add);
        if (old > 0) {
            sentences.add("It still has " + Text.count(old, "warning") + ".");
        }
        Optional<String> hidden = hiddenByCures(after);
        hidden.ifPresent(sentences::add);
        Verdict.Status status = after.verdict().status() == Verdict.Status.FAILED
                ? Verdict.Status.FAILED
                : added + old > 0 || host.isPresent() || hidden.isPresent()
                        ? Verdict.Status.WARNED
                        : areWhole
                                        && peaks.stream()
                                                .allMatch(peak -> peak.change() <= 0
                                                        || peak.name().equals(Diff.HOST))
                                ? Verdict.Status.FITS
                                : Verdict.Status.UNKNOWN;
        return new DiffVerdict(status, String.join(" ", sentences));
    }

    private static String describe(String subject, Diff.Change peak) {
        return subject + (peak.change() > 0 ? " rose" : " fell") + " by " + Sizes.format(Math.abs(peak.change()))
                + ", to " + Sizes.format(peak.after());
    }

    private static Optional<String> inputs(Review before, Review after) {
        List<String> both = Stream.of(before, after)
                .flatMap(run -> run.highestPeak().stream())
                .map(peak -> Step.describe(peak.inputs()))
                .filter(shapes -> !shapes.isEmpty())
                .distinct()
                .toList();
        return both.size() < 2
                ? Optional.empty()
                : Optional.of("The input changed from " + both.get(0) + " to " + both.get(1) + ".");
    }

    private static Optional<String> hiddenByCures(Review run) {
        return run.tally.cured().stream()
                .filter(cured -> cured.cure().equals(Cure.LEAKS.toString())
                        && !cured.sites().isEmpty())
                .findFirst()
                .map(cured -> "cure=leaks hides what is left open" + Text.at(cured.sites()) + ".")
                .or(() -> run.tally.rescuers().map(cures -> "Without " + cures + " it would have run out of memory."));
    }
}
