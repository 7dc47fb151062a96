package dev.headroom.trace;

import dev.headroom.support.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * A warning or a note. A restated finding keeps its id.
 *
 * @param step the latest train step
 * @param device a device, {@link #HOST} or {@link #HEAP}
 * @param detail what happens at the first site
 * @param ended whether what had leaked was freed after all, as when its model was unloaded
 * @param needs after a failure, the capacity that would have been enough, or 0 if that is unknown
 * @param remedies after a failure, the best first
 * @param stack the first site's method and its callers, as far as they are known
 * @param fullAtKind the kind of step that {@code fullAtStep} counts
 */
public record Finding(
        long id,
        String rule,
        Level level,
        long step,
        long time,
        String device,
        long bytes,
        @Sparse long fullAtStep,
        @Sparse String cause,
        List<String> sites,
        String message,
        @Sparse String detail,
        String fix,
        @Sparse boolean ended,
        @Sparse long needs,
        @Sparse List<Remedy> remedies,
        @Sparse List<String> stack,
        @Sparse String fullAtKind)
        implements TraceRecord {

    public static final String HOST = "host";
    public static final String HEAP = "heap";

    /** Warnings before notes, then the costliest first. */
    public static final Comparator<Finding> BY_COST = Comparator.comparing(Finding::level)
            .thenComparing(Comparator.comparingLong(Finding::bytes).reversed())
            .thenComparingLong(Finding::id);

    public enum Level {
        WARN,
        NOTE
    }

    public boolean isWarning() {
        return level == Level.WARN;
    }

    public Finding asEnded() {
        return new Finding(
                id,
                rule,
                level,
                step,
                time,
                device,
                bytes,
                fullAtStep,
                cause,
                sites,
                message + ", and since freed",
                detail,
                fix,
                true,
                needs,
                remedies,
                stack,
                fullAtKind);
    }

    Finding withoutForecast() {
        return new Finding(
                id,
                rule,
                level,
                step,
                time,
                device,
                bytes,
                0,
                cause,
                sites,
                Limit.removeForecast(message),
                detail,
                fix,
                ended,
                needs,
                remedies,
                stack,
                "");
    }

    public boolean isMuchWorseThan(Finding earlier) {
        return isWarning() && (!earlier.isWarning() || bytes / 10 > earlier.bytes);
    }

    public String headline() {
        return level + " " + Text.oneLine(rule + ": " + message);
    }

    /** What happened, where, and what to change, each on a line of its own. */
    public List<String> lines() {
        return Stream.concat(linesBeforeFix().stream(), fixLines(fix).stream()).toList();
    }

    public List<String> linesBeforeFix() {
        List<String> lines = new ArrayList<>(List.of(headline()));
        if (!sites.isEmpty() || !detail.isEmpty()) {
            String site = sites.isEmpty() ? "" : "at " + sites.get(0) + (detail.isEmpty() ? "" : ", ");
            lines.add(Text.oneLine(site + detail));
        }
        if (stack.size() > 1) {
            lines.add(Text.oneLine("called by " + String.join(", by ", stack.subList(1, stack.size()))));
        }
        if (sites.size() > 1) {
            lines.add("also " + Text.oneLine(String.join(", ", sites.subList(1, sites.size()))));
        }
        return lines;
    }

    /** A line for each of the alternatives. */
    public static List<String> fixLines(String fix) {
        return List.of(
                ("fix: " + Text.oneLine(fix)).replaceAll("\\. Or,? ", "\nor:  ").split("\n"));
    }
}
