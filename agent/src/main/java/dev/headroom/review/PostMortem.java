package dev.headroom.review;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What can be said of a run whose trace has no end. */
final class PostMortem {
    private final Review review;
    private final LastMoment last;

    private PostMortem(Review review) {
        this.review = review;
        last = review.last;
    }

    static Verdict of(Review review) {
        return new PostMortem(review).verdict();
    }

    private Verdict verdict() {
        String ended = "The run ended " + where();
        List<String> details = new ArrayList<>();
        Optional<Finding> cause = warning(Finding.HOST, DeviceMemory.CPU);
        Optional<Finding> heapWarning = warning(Finding.HEAP);
        Optional<Finding> failure = review.tally.standing().stream()
                .filter(finding -> finding.rule().equals(Verdict.OUT_OF_MEMORY))
                .findFirst();
        if (isNearHostLimit()) {
            ended += ", " + distance() + copies() + ".";
            details.add("The kernel kills a process at that limit without a message. Likeliest cause: "
                    + cause.map(PostMortem::blame).orElseGet(this::largestPart));
        } else if (heapWarning.isPresent()
                && (last.checkpoint != null || last.host.heapLive() > review.run.heapMax() / 10 * 9)) {
            cause = heapWarning;
            ended += ", near the heap's limit of " + Sizes.format(review.run.heapMax()) + ".";
            details.add("Likeliest cause: " + Verdict.cite(cause.get()));
        } else if (failure.isPresent()) {
            cause = failure;
            ended += ", after an allocation had failed.";
            details.add("Likeliest cause: " + Verdict.cite(cause.get()));
        } else {
            cause = Optional.empty();
            ended += last.host.limit() > 0 ? ", " + distance() + "." : ".";
            details.add(nearDevice()
                    .orElse(
                            last.host.limit() > 0
                                    ? "It was far from every limit, so memory is unlikely to be the cause."
                                    : "The trace has no host limit, so it cannot tell whether memory was the cause."));
        }
        crashLog().ifPresent(log -> details.add("The JVM crashed and left " + log + "; read that next."));
        details.add("The trace has no end record: the process was killed or crashed, or is still running.");
        return new Verdict(
                cause.isPresent() || isNearHostLimit() ? Verdict.Status.FAILED : Verdict.Status.UNKNOWN,
                ended,
                details,
                cause.map(Finding::fix).orElse(""));
    }

    private String where() {
        String unit = last.kind == Kind.TRAIN ? "step " : last.kind == Kind.TICK ? "tick " : last.kind + " step ";
        if (last.checkpoint != null) {
            return "inside " + last.checkpoint.call() + " at step " + last.checkpoint.step();
        }
        if (last.phase == Phase.VALIDATE && last.kind == Kind.TRAIN) {
            return "in validation after step " + last.step;
        }
        if (last.phase != Phase.NONE) {
            return "in the " + last.phase + " phase of " + (last.kind == Kind.TICK ? "step 1" : unit + (last.step + 1));
        }
        return last.step == 0 ? "before its first step" : "after " + unit + last.step;
    }

    /** The last reading is up to a quarter of a second old, and a save may have been about to take much more. */
    private boolean isNearHostLimit() {
        Checkpoint checkpoint = last.checkpoint;
        return last.host.limit() > 0
                && (last.host.room() < Math.max(last.host.limit() / 100 * 15, 2 * last.lastRise)
                        || (checkpoint != null
                                && checkpoint.need().host() > checkpoint.host().room() / 10 * 8));
    }

    private String distance() {
        long room = last.host.room();
        return Sizes.format(Math.abs(room)) + (room >= 0 ? " below" : " above") + " the host limit of "
                + Sizes.format(last.host.limit());
    }

    private String copies() {
        long kept = last.checkpoint != null ? last.checkpoint.host().copies() : last.host.copies();
        long copies = last.copyBytes == 0 ? 0 : kept / last.copyBytes;
        return copies == 0 ? "" : ", having kept " + Text.count(copies, "host copy");
    }

    /** A cause says more than the symptom that the host was full. */
    private Optional<Finding> warning(String... devices) {
        return review.tally.standing().stream()
                .filter(finding -> finding.isWarning() && List.of(devices).contains(finding.device()))
                .filter(finding -> !finding.rule().equals("low-headroom")
                        || finding.device().equals(Finding.HEAP))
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
        if (last.host.others() > last.host.rss()) {
            return "other processes, which held " + Sizes.format(last.host.others()) + " under the same limit.";
        }
        return "the job needs more host memory than it has"
                + review.peakHost()
                        .map(host -> Collections.max(host.parts().entrySet(), Map.Entry.comparingByValue()))
                        .map(part -> "; its largest part was " + part.getKey() + ", at " + Sizes.format(part.getValue())
                                + ".")
                        .orElse(".");
    }

    private Optional<String> nearDevice() {
        return review.tally.devices().stream()
                .filter(device -> device.capacity() > 0 && device.needed() > device.capacity() / 10 * 9)
                .findFirst()
                .map(device -> device.name() + " was at " + Sizes.percent(device.needed(), device.capacity())
                        + ", but a full GPU throws an exception, and the trace has none.");
    }

    private Optional<Path> crashLog() {
        String name = "hs_err_pid" + review.run.pid() + ".log";
        List<File> places = List.of(
                review.file.resolveSibling(name).toFile(),
                new File(review.run.directory(), name),
                new File(System.getProperty("java.io.tmpdir"), name));
        return places.stream().filter(File::isFile).findFirst().map(File::toPath);
    }
}
