package dev.headroom.review;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.plan.Peak;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Tally;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;

/** What both the text and the page say of a run. */
final class RunText {
    private static final long NOTABLE_CACHE = 256 * MIB;

    private RunText() {}

    /** What tools such as nvidia-smi show as used, though the program has freed it. */
    static List<String> caches(Review review) {
        return review.last.devices.stream()
                .filter(device ->
                        review.latestFailure().isEmpty() && device.reserved() > 2 * device.allocated() + NOTABLE_CACHE)
                .map(
                        device -> device.name() + " last had " + Sizes.format(device.allocated()) + " allocated and "
                                + Sizes.format(device.reserved())
                                + " reserved. The rest is the allocator's cache: nvidia-smi counts it, PyTorch reuses it, and JniUtils.emptyCudaCache() returns its free segments")
                .toList();
    }

    /** The one that the verdict rests on comes first, and then the costliest. */
    static Comparator<Finding> causeFirst(Review review) {
        return Comparator.<Finding, Boolean>comparing(
                        finding -> !review.verdict().cites(finding))
                .thenComparing(Finding.BY_COST);
    }

    /** Those of the latest failure that no finding's fix has named. */
    static List<Remedy> otherRemedies(Review review) {
        return review.remedies().stream()
                .filter(remedy -> review.tally.standing().stream()
                        .noneMatch(finding -> finding.fix().contains(remedy.text())))
                .toList();
    }

    /** When it was, and how it stands to the run's own peak where that came in a step whose allocations were not recorded. */
    static String moment(Peak peak, Tally.Peak top) {
        return peak.moment()
                + (isThePeak(peak, top) ? "" : "; at another time the run reached " + Sizes.format(top.allocated()));
    }

    static boolean isThePeak(Peak peak, Tally.Peak top) {
        return peak.bytes() >= top.allocated() - top.allocated() / 100;
    }

    static String facts(Review review) {
        StringJoiner facts = new StringJoiner(", ")
                .add(review.tally.describeSteps() + (review.last.time > 0 ? " in " + duration(review.last.time) : ""));
        for (String part : List.of("DJL", "libtorch", "CUDA", "driver", "JVM")) {
            String version = review.run.versions().get(part.toLowerCase(Locale.ROOT));
            if (version != null) {
                facts.add(part + " " + version.replaceFirst("\\+.*", ""));
            }
        }
        for (Map.Entry<String, String> setting : review.run.settings().entrySet()) {
            facts.add(setting.getKey() + "=" + setting.getValue());
        }
        return Text.oneLine(facts + (review.run.estimated() ? "; figures are estimates" : ""));
    }

    private static String duration(long micros) {
        long seconds = micros / 1_000_000;
        if (seconds < 120) {
            return seconds + "." + (micros / 100_000 % 10) + " s";
        }
        return seconds < 7200 ? seconds / 60 + " min" : seconds / 3600 + " h " + (seconds / 60 % 60) + " min";
    }

    /** A line for each cure that has acted, and one for those that had nothing to do. */
    static List<String> cures(Review review) {
        List<String> idle = new ArrayList<>(review.run.cures());
        List<String> lines = new ArrayList<>();
        for (Cured cured : review.tally.cured()) {
            idle.remove(cured.cure());
            lines.add(cured.describe());
        }
        if (!idle.isEmpty()) {
            lines.add(Text.oneLine("cure=" + String.join("+", idle)) + " had nothing to do");
        }
        return lines;
    }
}
