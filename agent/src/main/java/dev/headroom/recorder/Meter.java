package dev.headroom.recorder;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.Counters;
import dev.headroom.probe.Gpus;
import dev.headroom.probe.HostProbe;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Step;
import dev.headroom.trace.Usage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the devices and the host. Each reading starts a new peak in the allocator, so the peaks of steps and of phases
 * are kept here. Its monitor is the recorder's one shared lock: callers hold it, a few times in each step.
 */
final class Meter {
    private final Allocators allocators;
    private final Gpus gpus;
    private final HostProbe host;
    private final Tensors tensors;
    private final long startNanos;
    private final List<Gauge> gauges = new ArrayList<>();
    private final List<Lane> busy = new ArrayList<>();
    private volatile long devicesInUse;

    static final class Gauge {
        final int device;
        final String name;
        final Counters now = new Counters();
        long peak;
        long low = Long.MAX_VALUE;
        long lowSinceTrainStep = Long.MAX_VALUE;
        long pinned = Long.MAX_VALUE;
        long retained;
        long recorded;

        Gauge(int device) {
            this.device = device;
            name = Allocators.name(device);
        }
    }

    Meter(Allocators allocators, Gpus gpus, HostProbe host, Tensors tensors) {
        this.allocators = allocators;
        this.gpus = gpus;
        this.host = host;
        this.tensors = tensors;
        startNanos = System.nanoTime();
        use(Allocators.CPU);
    }

    /** Microseconds since the run began. Needs no lock. */
    long time() {
        return time(System.nanoTime());
    }

    long time(long nanos) {
        return (nanos - startNanos) / 1000;
    }

    /** Only a device that the application uses is ever read. Needs no lock. */
    void use(int device) {
        if ((devicesInUse & (1L << device)) == 0) {
            add(device);
        }
    }

    /** Needs no lock. */
    boolean usesGpu() {
        return devicesInUse != 1L << Allocators.CPU;
    }

    private synchronized void add(int device) {
        if (gauges.stream().noneMatch(gauge -> gauge.device == device)) {
            Gauge gauge = new Gauge(device);
            gauges.add(gauge);
            devicesInUse |= 1L << device;
            if (device != Allocators.CPU) {
                gpus.use(device, () -> held(gauge));
            }
        }
    }

    private synchronized long held(Gauge gauge) {
        read();
        return Math.max(gauge.now.reserved, gauge.now.allocated);
    }

    /** The device that came into use last, which is the likeliest to hold the model. */
    synchronized int lastDevice() {
        return gauges.get(gauges.size() - 1).device;
    }

    /** An allocator's first reading has the peak of the process's whole life. */
    synchronized void forgetPeaks() {
        read();
        gauges.forEach(gauge -> gauge.peak = gauge.now.allocated);
    }

    List<Gauge> gauges() {
        return gauges;
    }

    void read() {
        for (int i = 0; i < gauges.size(); i++) {
            Gauge gauge = gauges.get(i);
            allocators.read(gauge.device, gauge.now);
            gauge.peak = Math.max(gauge.peak, gauge.now.peak);
            gauge.low = Math.min(gauge.low, gauge.now.low);
            gauge.pinned = Math.min(gauge.pinned, gauge.now.stranded);
            for (int j = 0; j < busy.size(); j++) {
                Lane lane = busy.get(j);
                lane.peaks = i < lane.peaks.length ? lane.peaks : Arrays.copyOf(lane.peaks, gauges.size());
                lane.peaks[i] = Math.max(lane.peaks[i], gauge.now.peak);
            }
        }
    }

    /** All devices' allocated bytes at the latest reading. */
    long total() {
        long total = 0;
        for (int i = 0; i < gauges.size(); i++) {
            total += gauges.get(i).now.allocated;
        }
        return total;
    }

    synchronized long freshTotal() {
        read();
        return total();
    }

    synchronized long freshAllocated(int device) {
        read();
        return gauges.stream()
                .filter(gauge -> gauge.device == device)
                .mapToLong(gauge -> gauge.now.allocated)
                .sum();
    }

    void beginPhase(Lane lane, Phase phase) {
        read();
        Arrays.fill(lane.peaks, 0);
        busy.add(lane);
        lane.phase = phase;
        lane.phaseStart = time();
    }

    Step.Span endPhase(Lane lane) {
        Phase phase = lane.phase;
        try {
            read();
        } finally {
            busy.remove(lane);
            lane.phase = Phase.NONE;
        }
        lane.phaseEnd = time();
        return new Step.Span(phase, lane.phaseStart, lane.phaseEnd - lane.phaseStart, usages(lane));
    }

    /** With the lane's peaks, or else those since the last step. */
    List<Usage> usages(@Nullable Lane lane) {
        if (gauges.size() <= 2) {
            return gauges.size() == 1 ? List.of(usage(0, lane)) : List.of(usage(0, lane), usage(1, lane));
        }
        return IntStream.range(0, gauges.size()).mapToObj(i -> usage(i, lane)).toList();
    }

    private Usage usage(int index, @Nullable Lane lane) {
        Gauge gauge = gauges.get(index);
        return new Usage(
                gauge.name, gauge.now.allocated, gauge.now.reserved, lane == null ? gauge.peak : lane.peaks[index]);
    }

    int busyLanes() {
        return busy.size();
    }

    boolean isAnotherThreadInAModel() {
        for (int i = 0; i < busy.size(); i++) {
            if (!busy.get(i).phase.isCheckpoint() && !busy.get(i).isCurrent()) {
                return true;
            }
        }
        return false;
    }

    /** A save or load is the likeliest place to die in, so it goes before what other threads do. */
    Phase phase() {
        Phase phase = Phase.NONE;
        for (int i = 0; i < busy.size(); i++) {
            phase = busy.get(i).phase.compareTo(phase) > 0 ? busy.get(i).phase : phase;
        }
        return phase;
    }

    /** Closes the step's interval. {@code atEnd} is how its last phase left the devices, if it ended with one. */
    List<DeviceMemory> endStep(Kind kind, List<Usage> atEnd) {
        DeviceMemory[] devices = new DeviceMemory[gauges.size()];
        for (int i = 0; i < devices.length; i++) {
            Gauge gauge = gauges.get(i);
            Counters now = gauge.now;
            long allocated = i < atEnd.size() ? atEnd.get(i).allocated() : now.allocated;
            long reserved = i < atEnd.size() ? atEnd.get(i).reserved() : now.reserved;
            long low = Math.min(gauge.low, now.allocated);
            // An eval step may lie inside a train step, where the batch is open.
            gauge.lowSinceTrainStep = Math.min(gauge.lowSinceTrainStep, low);
            gauge.retained = kind == Kind.TRAIN ? gauge.lowSinceTrainStep : low;
            devices[i] = new DeviceMemory(
                    gauge.name,
                    allocated,
                    reserved,
                    Math.max(gauge.peak, allocated),
                    gauge.retained,
                    now.stranded,
                    Math.min(gauge.pinned, now.stranded),
                    now.retries,
                    now.failures,
                    gpus.capacity(gauge.device),
                    gpus.outside(gauge.device));
            gauge.recorded = now.allocated;
            gauge.peak = now.allocated;
            gauge.low = now.allocated;
            gauge.pinned = now.stranded;
            gauge.lowSinceTrainStep = kind == Kind.TRAIN ? Long.MAX_VALUE : gauge.lowSinceTrainStep;
        }
        return List.of(devices);
    }

    HostMemory host() {
        return host.read(System.nanoTime(), gauges.get(0).now, tensors.buffers.total(), tensors.copies.get());
    }

    /** Reads everything anew, where a figure from a moment ago will not do. */
    synchronized HostMemory freshHost() {
        read();
        host.refresh();
        return host();
    }
}
