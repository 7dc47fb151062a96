package dev.headroom.review;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Census;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Models;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Pulse;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.Tally;
import dev.headroom.trace.TraceRecord;
import dev.headroom.trace.Usage;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How a job stands at the end of its records so far, in lines for a terminal. */
public final class Present implements Consumer<TraceRecord> {
    private static final int HISTORY = 400;
    private static final int ROWS = 8;
    private static final int SITES = 3;
    private static final int GROUPS = 5;

    private final Tally tally = new Tally();
    private final Map<String, Deque<Long>> history = new HashMap<>();
    private final Map<String, Usage> devices = new TreeMap<>();

    /** In a snapshot, these are the lines that say what is garbage. */
    private final List<String> notices = new ArrayList<>();

    private Run run = Run.UNKNOWN;
    private @Nullable Census census;

    /** {@code levels} draw a history, from the lowest to the highest. */
    public record Screen(int columns, int rows, String levels) {}

    @Override
    public void accept(TraceRecord record) {
        tally.accept(record);
        if (record instanceof Run facts) {
            run = facts;
        } else if (record instanceof Census latest) {
            census = latest;
        } else if (record instanceof Step step) {
            step.devices().forEach(device -> see(device.usage()));
            remember(Finding.HOST, step.host().rss());
        } else if (record instanceof Pulse pulse) {
            pulse.devices().forEach(this::see);
            remember(Finding.HOST, pulse.host().rss());
        } else if (record instanceof Notice notice && notices.size() < HISTORY) {
            notices.add(notice.message());
        }
    }

    public boolean hasProof() {
        return !notices.isEmpty();
    }

    private void see(Usage device) {
        devices.put(device.name(), device);
        remember(device.name(), Math.max(device.allocated(), device.peak()));
    }

    private void remember(String name, long bytes) {
        Deque<Long> recent = history.computeIfAbsent(name, none -> new ArrayDeque<>());
        if (recent.size() == HISTORY) {
            recent.removeFirst();
        }
        recent.addLast(bytes);
    }

    /** The findings come before the holders, so that a low screen loses those. */
    public List<String> describe(Review review, Screen screen) {
        List<String> lines = new ArrayList<>(List.of(
                review.name() + ": " + tally.describeSteps(), review.judge().headline(), ""));
        for (Tally.Peak peak : tally.notablePeaks()) {
            Usage now = devices.getOrDefault(peak.device(), new Usage(peak.device(), 0, 0, 0));
            lines.add(String.format(
                    "%-7s allocated %s%s  peak %s%s",
                    peak.device(),
                    Sizes.format(now.allocated()),
                    now.reserved() > 0 ? "  reserved " + Sizes.format(now.reserved()) : "",
                    Sizes.format(peak.allocated()),
                    limit(peak.capacity())));
            lines.add(history(peak.device(), screen));
        }
        HostMemory host = tally.host();
        lines.add("host    resident " + Sizes.format(host.rss()) + "  heap " + Sizes.format(host.heap()) + "  peak "
                + Sizes.format(tally.rssPeak()) + limit(host.limit()));
        lines.add(history(Finding.HOST, screen));
        addFindings(lines);
        addModels(lines);
        if (census != null) {
            addHolders(lines, census, ", " + census.moment());
        }
        return lines.stream().map(Text::oneLine).limit(screen.rows).toList();
    }

    public List<String> describeSnapshot() {
        List<String> lines = new ArrayList<>();
        if (census != null) {
            lines.add("JVM " + run.pid() + " has " + Sizes.format(census.host().rss()) + " resident.");
            addHolders(lines, census, "");
        }
        if (hasProof()) {
            lines.add("");
            lines.addAll(notices);
        }
        addModels(lines);
        addFindings(lines);
        lines.addAll(List.of(
                "",
                "An array has a line if the agent saw it being made, as it did all in the last two seconds."
                        + (run.attached()
                                ? " Of CPU tensors from before the attach, only those behind open arrays are counted."
                                : "")));
        return lines.stream().map(Text::oneLine).toList();
    }

    private static String limit(long bytes) {
        return bytes > 0 ? "  limit " + Sizes.format(bytes) : "";
    }

    /** One mark for each of the latest steps, from zero to the highest of them. */
    private String history(String name, Screen screen) {
        Deque<Long> all = history.getOrDefault(name, new ArrayDeque<>());
        List<Long> shown = all.stream()
                .skip(Math.max(0, all.size() - Math.max(1, screen.columns - 24)))
                .toList();
        long top = shown.stream().mapToLong(Long::longValue).max().orElse(0);
        return top <= 0
                ? ""
                : " ".repeat(8)
                        + shown.stream()
                                .map(bytes -> String.valueOf(screen.levels.charAt(
                                        (int) ((screen.levels.length() - 1) * (double) Math.max(0, bytes) / top))))
                                .collect(Collectors.joining())
                        + " 0-" + Sizes.format(top);
    }

    private void addFindings(List<String> lines) {
        lines.addAll(List.of("", tally.standing().isEmpty() ? "No findings" : "Findings"));
        for (Finding finding : tally.standing()) {
            lines.add("  " + finding.headline());
            finding.lines().stream().skip(1).forEach(line -> lines.add("      " + line));
        }
    }

    private void addModels(List<String> lines) {
        if (!tally.models().isEmpty()) {
            lines.addAll(List.of("", "Models"));
            tally.models().stream()
                    .sorted(Comparator.comparingLong(Models.Model::bytes).reversed())
                    .forEach(model -> lines.add("  " + model.describe()));
        }
    }

    private static void addHolders(List<String> lines, Census census, String when) {
        for (Census.Split split : census.devices()) {
            if (split.allocated() < Sizes.MIB && census.devices().size() > 1) {
                continue;
            }
            lines.addAll(
                    List.of("", "Who holds the " + Sizes.format(split.allocated()) + " of " + split.name() + when));
            census.holders().stream()
                    .filter(holder -> holder.device().equals(split.name()))
                    .limit(ROWS)
                    .forEach(holder -> addHolder(lines, census, holder));
            Stream.of(
                            Map.entry("gradients", split.gradients()),
                            Map.entry("held by autograd", split.autograd()),
                            Map.entry("in no array", split.other()))
                    .filter(part -> part.getValue() > 0)
                    .forEach(part -> lines.add(row(part.getValue(), part.getKey())));
        }
    }

    private static void addHolder(List<String> lines, Census census, Census.Holder holder) {
        String name = holder.keeper().describe(holder.manager());
        lines.add(row(
                holder.bytes(),
                (holder.keeper() == Census.Keeper.MANAGER ? "on " : "") + census.readable(name) + ", "
                        + Text.count(holder.arrays(), "array")));
        holder.sites().stream()
                .filter(site -> site.bytes() > 0)
                .sorted(Comparator.comparingLong(Census.Site::bytes).reversed())
                .limit(SITES)
                .forEach(site -> lines.add(" ".repeat(14) + Sizes.format(site.bytes()) + " from " + site.line()
                        + (site.tensor().isEmpty() ? "" : ", such as " + site.tensor())));
        census.largest().stream()
                .filter(group -> group.device().equals(holder.device())
                        && group.holder().equals(name)
                        && group.line().isEmpty())
                .sorted(Comparator.comparingLong(group -> -group.count() * group.bytes()))
                .limit(GROUPS)
                .forEach(group -> lines.add(" ".repeat(14) + Sizes.format(group.count() * group.bytes()) + " in "
                        + Text.count(group.count(), "array")
                        + (group.count() > 1 ? " of " + Sizes.format(group.bytes()) + ", such as " : ", ")
                        + group.tensor()));
    }

    private static String row(long bytes, String text) {
        return String.format("  %8s  %s", Sizes.format(bytes), text);
    }
}
