package dev.headroom.trace;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** The totals of a run so far: its steps, its peaks and the findings that stand. Makes no garbage for a step. */
public final class Tally implements Consumer<TraceRecord> {
    private final long[] steps = new long[Kind.values().length];
    private final Map<String, Peak> peaks = new TreeMap<>();
    private final Map<Long, Finding> standing = new HashMap<>();
    private final Map<String, Cured> cured = new TreeMap<>();
    private List<Models.Model> models = List.of();
    private List<DeviceMemory> devices = List.of();
    private long rssPeak;
    private long hostNeed;
    private long heapPeak;
    private HostMemory host = HostMemory.UNKNOWN;
    private final Fate fate = new Fate();
    private boolean presumedDead;

    /** The most that a device held. Its capacity is 0 where it is unknown. */
    public record Peak(String device, long allocated, long reserved, long needed, long capacity) {}

    @Override
    public synchronized void accept(TraceRecord record) {
        if (record instanceof Step step) {
            steps[step.kind().ordinal()] = Math.max(steps(step.kind()), step.step());
            for (int i = 0; i < step.devices().size(); i++) {
                DeviceMemory device = step.devices().get(i);
                raise(
                        device.name(),
                        Math.max(device.peak(), device.allocated()),
                        device.reserved(),
                        device.needed(),
                        device.capacity());
            }
            devices = step.devices();
            fate.see(step);
            see(step.host());
        } else if (record instanceof Pulse pulse) {
            for (Usage device : pulse.devices()) {
                raise(device.name(), device.peak(), device.reserved(), device.peak(), 0);
            }
            see(pulse.host());
        } else if (record instanceof Checkpoint checkpoint) {
            see(checkpoint.host());
        } else if (record instanceof CheckpointEnd end) {
            see(end.host());
            rssPeak = Math.max(rssPeak, end.rssPeak());
            hostNeed = Math.max(hostNeed, end.rssPeak() + Math.min(0, end.host().others()));
        } else if (record instanceof Census census) {
            rssPeak = Math.max(rssPeak, census.host().rss());
        } else if (record instanceof Finding finding) {
            standing.put(finding.id(), finding);
        } else if (record instanceof Cleared cleared) {
            standing.remove(cleared.id());
        } else if (record instanceof Cured latest) {
            cured.put(latest.cure(), latest);
        } else if (record instanceof Models latest) {
            models = latest.models().stream().filter(model -> !model.unloaded()).toList();
        } else if (record instanceof Ending ending) {
            fate.see(ending);
        } else if (record instanceof Failure) {
            fate.allocationFailed();
        }
    }

    private void raise(String device, long allocated, long reserved, long needed, long capacity) {
        Peak old = peaks.get(device);
        if (old == null) {
            peaks.put(device, new Peak(device, allocated, reserved, needed, capacity));
        } else if (allocated > old.allocated
                || reserved > old.reserved
                || needed > old.needed
                || capacity > old.capacity) {
            peaks.put(
                    device,
                    new Peak(
                            device,
                            Math.max(allocated, old.allocated),
                            Math.max(reserved, old.reserved),
                            Math.max(needed, old.needed),
                            Math.max(capacity, old.capacity)));
        }
    }

    /** What killed the run. */
    public synchronized Optional<Ending> death() {
        return stop().isPresent() ? Optional.empty() : fate.cutShortBy();
    }

    /** The signal that ended a healthy server. That is no death. */
    public synchronized Optional<Ending> stop() {
        return fate.cutShortBy()
                .filter(ending ->
                        fate.isServersStop(ending) && standing.values().stream().noneMatch(Finding::isWarning));
    }

    /** For a death that left no record, and is known from other evidence. */
    public synchronized void presumeDead(boolean dead) {
        presumedDead = dead;
    }

    /** The finding as it is to be shown now: a run that has died has no forecast. */
    public synchronized Finding asOfNow(Finding finding) {
        return presumedDead || fate.isPastForecasts() ? finding.withoutForecast() : finding;
    }

    /** The exception that ended the thread of the latest train step, where the JVM lived on. */
    public synchronized Optional<Ending> lostTrainer() {
        return fate.lostTrainer();
    }

    private void see(HostMemory latest) {
        host = latest;
        rssPeak = Math.max(rssPeak, latest.rss());
        hostNeed = Math.max(hostNeed, Math.min(latest.rss(), latest.used()));
        heapPeak = Math.max(heapPeak, latest.heap());
    }

    /** Whether there was any besides ticks. */
    public synchronized boolean hasSteps() {
        return steps(Kind.TRAIN) + steps(Kind.EVAL) + steps(Kind.PREDICT) > 0;
    }

    public synchronized long steps(Kind kind) {
        return steps[kind.ordinal()];
    }

    /** Such as {@code 120 train steps, 8 eval steps}. */
    public synchronized String describeSteps() {
        StringJoiner text = new StringJoiner(", ").setEmptyValue("no steps");
        for (Kind kind : Kind.values()) {
            if (kind != Kind.TICK && steps(kind) > 0) {
                text.add(Text.count(steps(kind), kind + " step"));
            }
        }
        return text.toString();
    }

    public synchronized List<Peak> peaks() {
        return List.copyOf(peaks.values());
    }

    /** Without the CPU, where a GPU does all the work. */
    public synchronized List<Peak> notablePeaks() {
        return peaks.values().stream()
                .filter(peak -> peaks.size() == 1 || peak.allocated >= MIB || !peak.device.equals(DeviceMemory.CPU))
                .toList();
    }

    /** One line for each device, and one for the host. */
    public synchronized List<String> describePeaks() {
        List<String> lines = new ArrayList<>();
        for (Peak peak : notablePeaks()) {
            lines.add(Text.oneLine(peak.device) + " allocated " + Sizes.format(peak.allocated)
                    + (peak.reserved > 0 ? ", reserved " + Sizes.format(Math.max(peak.reserved, peak.allocated)) : "")
                    + of(peak.capacity));
        }
        lines.add("host rss " + Sizes.format(rssPeak) + of(host.limit()) + ", heap " + Sizes.format(heapPeak));
        return lines;
    }

    private static String of(long limit) {
        return limit > 0 ? " of " + Sizes.format(limit) : "";
    }

    /** The most that this process needed of the host: its resident memory, less the files that the kernel can take back. */
    public synchronized long hostNeed() {
        return hostNeed;
    }

    public synchronized long rssPeak() {
        return rssPeak;
    }

    /** As the latest step left them. */
    public synchronized List<DeviceMemory> devices() {
        return devices;
    }

    public synchronized HostMemory host() {
        return host;
    }

    /** How many findings stand, and how many devices and cures there are. */
    public synchronized int size() {
        return standing.size() + peaks.size() + cured.size();
    }

    /** The costliest first. */
    public synchronized List<Finding> standing() {
        return standing.values().stream()
                .map(this::asOfNow)
                .sorted(Finding.BY_COST)
                .toList();
    }

    /** Of each cure that has acted. */
    public synchronized List<Cured> cured() {
        return List.copyOf(cured.values());
    }

    /** Such as "cure=activations+offload", for the cures without which the run would have run out of memory. */
    public synchronized Optional<String> rescuers() {
        String names =
                cured.values().stream().filter(Cured::rescued).map(Cured::cure).collect(Collectors.joining("+"));
        return names.isEmpty() ? Optional.empty() : Optional.of("cure=" + Text.oneLine(names));
    }

    /** Those that are loaded. */
    public synchronized List<Models.Model> models() {
        return models;
    }
}
