package dev.headroom.review;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Ending;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Limit;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Tally;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** How did this run end? Will it fit, and if not, why, and what should change? */
record Verdict(Status status, String headline, List<String> details, String fix) {
    private static final Pattern FORECAST = Pattern.compile("near (\\D+ \\d+)");

    enum Status {
        FITS,
        UNKNOWN,
        WARNED,
        FAILED
    }

    static Verdict of(Review review, Liveness liveness) {
        Verdict plain = withoutCures(review, liveness);
        return review.tally
                .rescuers()
                .filter(cures -> plain.status != Status.FAILED)
                .map(cures -> new Verdict(
                        plain.status,
                        plain.headline + " Without " + cures + " it would have run out of memory.",
                        plain.details,
                        plain.fix))
                .orElse(plain);
    }

    private static Verdict withoutCures(Review review, Liveness liveness) {
        Optional<Ending> death = review.tally.death();
        if (liveness == Liveness.RUNNING && review.incomplete == null) {
            return soFar(
                    review,
                    "The run is still running, " + review.last.where(),
                    death.map(ending -> "Its thread \"" + ending.thread() + "\" " + ending.describe() + ".").stream()
                            .toList());
        }
        if (death.isPresent()) {
            return Deaths.verdict(review, death.get());
        }
        if (review.incomplete != null) {
            return ofIncomplete(review, liveness);
        }
        if (review.end != null) {
            return ofLiving(review);
        }
        Verdict postMortem = PostMortem.of(review, liveness);
        return review.isIncomplete() && postMortem.status != Status.FAILED
                ? ofIncomplete(review, liveness)
                : postMortem;
    }

    private static Verdict ofIncomplete(Review review, Liveness liveness) {
        String fate = review.end != null
                ? "The run itself ended normally."
                : liveness == Liveness.RUNNING ? "The run is still running." : "How the run ended is unknown.";
        String why = review.incomplete != null
                ? "It could not be written any further: " + review.incomplete.reason() + "."
                : "It breaks off in the middle of a record, as when its disk fills or a copy is cut short.";
        return soFar(review, "The trace is incomplete, and stops " + review.last.where(), List.of(why + " " + fate));
    }

    /** For a run of which only a part is known. */
    private static Verdict soFar(Review review, String state, List<String> details) {
        if (review.warnings().isEmpty()) {
            return new Verdict(
                    Status.UNKNOWN,
                    state + ", with no warnings so far.",
                    Stream.concat(details.stream(), tightest(review).stream()).toList(),
                    "");
        }
        Finding worst = soonestLeak(review).orElse(review.warnings().get(0));
        return new Verdict(
                Status.WARNED,
                state + ", with "
                        + (worst.fullAtStep() > 0 && !worst.ended()
                                ? "a leak that will fill " + forecast(worst)
                                : Text.count(review.warnings().size(), "warning") + " so far")
                        + ".",
                Stream.concat(details.stream(), Stream.of("Warning: " + cite(worst)))
                        .toList(),
                worst.fix());
    }

    private static Verdict ofLiving(Review review) {
        Optional<Finding> failure = review.latestFailure();
        if (failure.isPresent()) {
            return about(
                    Status.FAILED,
                    "The run does not fit: " + ranOut(review, failure.get()) + ", though the program went on.",
                    causeOf(review, failure.get()));
        }
        Optional<Finding> leak = review.warnings().stream()
                .filter(finding -> finding.fullAtStep() > 0)
                .min(Comparator.comparingLong(Finding::fullAtStep));
        if (leak.isPresent()) {
            return about(
                    Status.WARNED,
                    "A longer run will not fit: " + limitOf(leak.get()) + " will be full near " + stepOf(leak.get())
                            + ".",
                    leak.get());
        }
        if (!review.warnings().isEmpty()) {
            return about(
                    Status.WARNED,
                    "The run fitted, with " + Text.count(review.warnings().size(), "warning") + ".",
                    review.warnings().get(0));
        }
        Optional<Ending> lost = review.tally.lostTrainer();
        if (lost.isPresent()) {
            return new Verdict(
                    Status.UNKNOWN,
                    "The JVM ended normally, with no warnings, but " + Deaths.describeLostTrainer(lost.get()) + ".",
                    tightest(review).stream().toList(),
                    "");
        }
        return new Verdict(
                Status.FITS,
                review.tally
                        .stop()
                        .map(stop ->
                                "The run " + stop.describe() + " " + review.last.afterStep() + ", with no warnings.")
                        .orElse("The run fits, with no warnings."),
                Stream.concat(
                                tightest(review).stream(),
                                review.tally.hasSteps()
                                        ? Stream.empty()
                                        : Stream.of("Note that " + Gate.NO_STEPS + "."))
                        .toList(),
                "");
    }

    static Finding causeOf(Review review, Finding failure) {
        return review.warnings().stream()
                .filter(finding -> finding.rule().equals(failure.cause())
                        // The JVM's direct buffers are behind CPU tensors.
                        && (finding.device().equals(failure.device())
                                || (failure.device().equals(Finding.HOST)
                                        && finding.device().equals(DeviceMemory.CPU))))
                .findFirst()
                .orElse(failure);
    }

    static String ranOut(Review review, Finding failure) {
        boolean often = review.refusedTensors > 1
                && !List.of(Finding.HOST, Finding.HEAP).contains(failure.device());
        return (failure.device().equals(Finding.HOST)
                        ? "the JVM"
                        : Limit.of(failure.device()).nameOn(failure.device())) + " ran out of memory"
                + (often ? " " + review.refusedTensors + " times" : "")
                + (failure.step() > 0 ? (often ? ", the last " : " ") + "after step " + failure.step() : "");
    }

    /** Of those that stand, with a warning. */
    static Optional<Finding> soonestLeak(Review review) {
        return review.warnings().stream()
                .filter(finding -> finding.rule().equals(RuleNames.LEAK) && !finding.ended())
                .min(Comparator.comparingLong(
                        finding -> finding.fullAtStep() > 0 ? finding.fullAtStep() : Long.MAX_VALUE));
    }

    /** Such as "the host near step 240", for a leak that has a {@code fullAtStep}. */
    static String forecast(Finding leak) {
        return limitOf(leak) + " near " + stepOf(leak);
    }

    /** For a run that is over. */
    static String describeLeak(Finding leak) {
        return "a leak" + (leak.fullAtStep() > 0 ? " that would have filled " + forecast(leak) : Text.at(leak.sites()));
    }

    /** A leak counts in its own unit, which need not be that of the run's steps. */
    private static String stepOf(Finding leak) {
        Matcher forecast = FORECAST.matcher(leak.message());
        return forecast.find() ? forecast.group(1) : "step " + leak.fullAtStep();
    }

    private static String limitOf(Finding leak) {
        return Limit.of(leak).nameOn(leak.device());
    }

    private static Verdict about(Status status, String headline, Finding finding) {
        return new Verdict(status, headline, List.of("Why: " + cite(finding)), finding.fix());
    }

    /** For a place where the findings follow, so that nothing is said twice. */
    Verdict before(List<Finding> findings) {
        List<String> shortened = new ArrayList<>(details);
        for (Finding finding : findings) {
            shortened.replaceAll(detail -> detail.replace(
                    cite(finding), "the " + finding.rule() + " finding" + Text.at(finding.sites()) + ", below."));
        }
        return new Verdict(
                status,
                headline,
                shortened,
                findings.stream().anyMatch(finding -> finding.fix().equals(fix)) ? "" : fix);
    }

    boolean cites(Finding finding) {
        return details.stream().anyMatch(detail -> detail.contains(cite(finding)));
    }

    static String cite(Finding finding) {
        return finding.rule() + Text.at(finding.sites()) + ": " + finding.message() + ".";
    }

    private static Optional<String> tightest(Review review) {
        Tally tally = review.tally;
        Tally.Peak host =
                new Tally.Peak("the host", 0, 0, tally.hostNeed(), tally.host().limit());
        return Stream.concat(tally.peaks().stream(), Stream.of(host))
                .filter(peak -> peak.capacity() > 0)
                .max(Comparator.comparingDouble(peak -> (double) peak.needed() / peak.capacity()))
                .map(peak -> "The nearest limit is on " + peak.device() + ", where it needed "
                        + Sizes.percent(peak.needed(), peak.capacity()) + " of " + Sizes.format(peak.capacity()) + ".");
    }
}
