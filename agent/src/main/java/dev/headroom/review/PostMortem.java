package dev.headroom.review;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Census;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Settings;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What can be said of a run that has left no word of its end. */
final class PostMortem {
    private static final String UNKNOWN = "The cause is unknown. ";

    /** Of the host's limit. Above the first a warning is taken for the cause, and only below the second is memory cleared. */
    static final int NEAR_PERCENT = 85;

    private static final int FAR_PERCENT = 66;

    private final Review review;
    private final LastMoment last;
    private final HostMemory host;
    private final Optional<CrashLog> crash;

    /** {@code state} goes into the headline. */
    private record Cause(boolean isKnown, String state, String detail, String fix) {
        static Cause unknown(String state, String detail) {
            return new Cause(false, state, detail, "");
        }
    }

    private PostMortem(Review review) {
        this.review = review;
        last = review.last;
        host = last.host;
        crash = CrashLog.find(review.run, review.file, last.time);
    }

    static Verdict of(Review review, Liveness liveness) {
        return new PostMortem(review).verdict(liveness);
    }

    private Verdict verdict(Liveness liveness) {
        Cause cause = heap(false)
                .or(this::refusal)
                .or(this::hostLimit)
                .or(() -> heap(true))
                .or(this::failure)
                .orElseGet(this::unknown);
        List<String> details = new ArrayList<>(List.of(cause.detail));
        Optional<Finding> leak = Verdict.soonestLeak(review);
        leak.filter(found -> !cause.isKnown).ifPresent(found -> details.add("Before that: " + Verdict.cite(found)));
        if (host.rss() > 0) {
            details.add(
                    "Its last figures: " + host.describeUse() + ", and " + Sizes.format(host.heap()) + " of heap in use"
                            + (review.run.heapMax() > 0 ? " of " + Sizes.format(review.run.heapMax()) : "") + ".");
        }
        details.add(crash.map(log -> "The JVM left " + log.path() + "; read that next.")
                .orElse(
                        liveness == Liveness.GONE
                                ? "The trace has no end record, and the process is gone: it was killed, or crashed and left no log."
                                : "The trace has no end record: the process was killed or crashed, or is still going on "
                                        + (review.run.host().isEmpty() ? "another machine" : review.run.host()) + "."));
        String headline = crash.map(log -> "The run crashed" + log.describe()).orElse("The run ended") + " "
                + last.where() + cause.state
                + leak.map(found -> ", with " + Verdict.describeLeak(found)).orElse("")
                + ".";
        return new Verdict(
                cause.isKnown || crash.isPresent() ? Verdict.Status.FAILED : Verdict.Status.UNKNOWN,
                headline,
                details,
                cause.fix.isEmpty() && !cause.isKnown ? leak.map(Finding::fix).orElse("") : cause.fix);
    }

    /** A full heap throws, and the trace would have that. But a flag can end the JVM first, and DJL's save crashes. */
    private Optional<Cause> heap(boolean byFiguresAlone) {
        Optional<Finding> warning = warning(Finding.HEAP);
        boolean certain = crash.filter(CrashLog::isOfFullHeap).isPresent();
        boolean inSave = last.checkpoint != null && warning.isPresent();
        if (!certain
                && !inSave
                && !(byFiguresAlone
                        && last.isHeapNear(review.run.heapMax())
                        && flagOnFullHeap().isPresent()
                        && crash.isEmpty())) {
            return Optional.empty();
        }
        return Optional.of(new Cause(
                true,
                ", " + (certain ? "at" : "near") + " the heap's limit of " + Sizes.format(review.run.heapMax()),
                "Likeliest cause: "
                        + warning.filter(found -> inSave || found.rule().equals(RuleNames.LEAK))
                                .map(Verdict::cite)
                                .orElse("the Java heap ran out"
                                        + flagOnFullHeap()
                                                .map(flag -> ", and with " + flag + " that ends the JVM at once.")
                                                .orElse(".")),
                warning.map(Finding::fix).orElse("raise -Xmx")));
    }

    private Optional<String> flagOnFullHeap() {
        return Settings.ON_FULL_HEAP.stream()
                .filter(review.run.configuration()::has)
                .findFirst()
                .map(flag -> (flag.startsWith("On") ? "-XX:" : "-XX:+") + flag);
    }

    private Optional<Cause> refusal() {
        return crash.filter(CrashLog::isOfRefusedMemory)
                .map(log -> ofHost(", when the host refused the JVM more memory", ""));
    }

    /** The limit is to blame only if something was taking the process there. The kernel's kill leaves no crash log. */
    private Optional<Cause> hostLimit() {
        Checkpoint checkpoint = last.checkpoint;
        boolean reached = (last.hostClimb.unseen() > MIB && host.room() + host.overflow() < last.hostClimb.unseen())
                || (checkpoint != null
                        && checkpoint.need().host() > (checkpoint.host().room() + host.overflow()) / 10 * 8)
                || (last.isHostAbove(NEAR_PERCENT)
                        && warning(Finding.HOST, DeviceMemory.CPU).isPresent());
        return host.limit() > 0 && crash.isEmpty() && reached
                ? Optional.of(ofHost(", " + distance() + copies(), host.describeLimit() + ". "))
                : Optional.empty();
    }

    private Cause ofHost(String state, String introduction) {
        Optional<Finding> warning = warning(Finding.HOST, DeviceMemory.CPU);
        return new Cause(
                true,
                state,
                introduction + "Likeliest cause: "
                        + warning.map(PostMortem::blame).orElseGet(this::largestPart),
                warning.map(Finding::fix).orElse(""));
    }

    private Optional<Cause> failure() {
        return review.latestFailure()
                .filter(found -> last.failed)
                .map(found -> new Cause(
                        true,
                        ", after an allocation had failed",
                        "Likeliest cause: " + Verdict.cite(found),
                        found.fix()));
    }

    private Cause unknown() {
        String state = host.limit() > 0 ? ", " + distance() : "";
        if (crash.isPresent()) {
            return Cause.unknown("", "Nothing in the trace shows a lack of memory as the cause.");
        }
        if (last.isHostAbove(Verdict.soonestLeak(review).isPresent() ? NEAR_PERCENT : FAR_PERCENT)) {
            return Cause.unknown(
                    state,
                    UNKNOWN + "The memory was near the limit "
                            + (last.hostClimb.lately() > Math.abs(host.room()) / 4 + MIB ? "and rising" : "but level")
                            + ". A sudden spike could have reached it; dmesg or the container's status tells whether the kernel killed the process.");
        }
        if (flagOnFullHeap().isPresent()) {
            return Cause.unknown(
                    state,
                    UNKNOWN + "With " + flagOnFullHeap().get()
                            + " a heap that fills suddenly ends the JVM this way; its standard output would say so.");
        }
        if (last.isHeapNear(review.run.heapMax())) {
            return Cause.unknown(
                    state, UNKNOWN + "The heap was near its limit, but the trace has no OutOfMemoryError.");
        }
        return Cause.unknown(
                state,
                UNKNOWN
                        + nearDevice()
                                .orElse(
                                        host.limit() == 0
                                                ? "The trace has no host limit, so it cannot tell whether memory ran out."
                                                : Verdict.soonestLeak(review).isPresent()
                                                        ? "The leak had not reached the limit yet."
                                                        : "It was far from every limit, so memory is unlikely to be the cause."));
    }

    private String distance() {
        long room = host.room();
        return Sizes.format(Math.abs(room)) + (room >= 0 ? " below" : " above") + " the host limit of "
                + Sizes.format(host.limit());
    }

    private String copies() {
        long kept = last.checkpoint != null ? last.checkpoint.host().copies() : host.copies();
        long copies = last.copyBytes == 0 ? 0 : kept / last.copyBytes;
        return copies == 0 ? "" : ", having kept " + Text.count(copies, "host copy");
    }

    /** A cause says more than the symptom that the host was full. */
    private Optional<Finding> warning(String... devices) {
        return review.warnings().stream()
                .filter(finding -> List.of(devices).contains(finding.device()) && !finding.ended())
                .filter(finding -> !finding.rule().equals("low-headroom")
                        && !finding.rule().equals(RuleNames.OUT_OF_MEMORY))
                .findFirst();
    }

    /** Its figures may be older than the last reading, so it is cited by what it does, not by how much. */
    private static String blame(Finding finding) {
        return finding.sites().isEmpty() || finding.detail().isEmpty()
                ? Verdict.cite(finding)
                : finding.rule() + " at " + finding.sites().get(0) + ", " + finding.detail() + ".";
    }

    private String largestPart() {
        if (last.checkpoint != null) {
            return "the " + last.checkpoint.phase() + " itself, which was to need "
                    + Sizes.format(last.checkpoint.need().host()) + ".";
        }
        if (host.others() > host.rss()) {
            return "the " + Sizes.format(host.others()) + " that others held under the same limit.";
        }
        Map.Entry<String, Long> part = Collections.max(
                Census.HostSplit.of(host, last.onCpu(), 0).parts().entrySet(), Map.Entry.comparingByValue());
        return "the job needs more host memory than it has; its largest part was " + part.getKey() + ", at "
                + Sizes.format(part.getValue()) + ".";
    }

    private Optional<String> nearDevice() {
        return review.tally.devices().stream()
                .filter(device -> device.capacity() > 0 && device.needed() > device.capacity() / 10 * 9)
                .findFirst()
                .map(device -> device.name() + " was at " + Sizes.percent(device.needed(), device.capacity())
                        + ", but a full GPU throws an exception, and the trace has none.");
    }
}
