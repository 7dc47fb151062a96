package dev.headroom.recorder.steps;

import dev.headroom.ledger.Ledger;
import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Counters;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.Gpus;
import dev.headroom.probe.HostProbe;
import dev.headroom.support.Daemon;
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
 * Reads the devices and the host. A reading has the peak since the one before, so the peaks of steps and of phases are
 * kept here.
 */
final class Meter {
    final Ledger ledger;
    final AlgorithmSearch search;
    final QuietForwards quiet;

    private final Allocators allocators;
    private final @Nullable PinnedPages pages;
    private final Gpus gpus;
    private final HostProbe host;
    private final OpenArrays arrays;
    private final RunClock clock;
    private final List<Gauge> gauges = new ArrayList<>();
    private final List<ThreadPhase> busy = new ArrayList<>();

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
        long profiledPeak;
        long watchedPeak;

        /** Whether cuDNN may have searched since the latest profile began. */
        boolean searched;

        /** The flushes and failures that were a search's. */
        long excusedRetries;

        long excusedFailures;

        Gauge(int device) {
            this.device = device;
            name = Allocators.name(device);
        }

        /**
         * The level at which one of the agent's own threads catches a phase is luck, and forecasts rest on these. A dip
         * that the allocator has tracked is no luck, and is reported only once.
         */
        void noteLows() {
            if (now.low < now.allocated) {
                low = Math.min(low, now.low);
            }
            if ((now.allocated < low || now.stranded < pinned) && !Daemon.isCurrent()) {
                low = Math.min(low, now.allocated);
                pinned = Math.min(pinned, now.stranded);
            }
        }
    }

    Meter(Sources sources) {
        allocators = sources.probes().allocators();
        gpus = sources.probes().gpus();
        host = sources.probes().host();
        arrays = sources.arrays();
        clock = sources.clock();
        quiet = sources.quiet();
        ledger = new Ledger(arrays, allocators, this::isChangingGradients);
        search = new AlgorithmSearch(sources.probes().settings());
        pages = sources.probes().settings().hasExpandableSegments() && allocators instanceof ExactAllocators
                ? new PinnedPages(arrays, ledger)
                : null;
        add(Allocators.CPU);
    }

    long time() {
        return clock.now();
    }

    void add(int device) {
        gauges.add(new Gauge(device));
    }

    /** What the device's allocator has taken from the driver. */
    long held(int device) {
        Counters now = fresh(device);
        return Math.max(now.reserved, now.allocated);
    }

    /** The device that came into use last, which is the likeliest to hold the model. */
    int lastDevice() {
        return gauges.get(gauges.size() - 1).device;
    }

    /** An allocator's first reading has the peak of the process's whole life. */
    void forgetPeaks() {
        read();
        gauges.forEach(gauge -> gauge.peak = gauge.now.allocated);
    }

    /** For -1, that of {@link #lastDevice}. */
    Gauge gaugeOf(int device) {
        int index = 0;
        while (index < gauges.size() - 1 && gauges.get(index).device != device) {
            index++;
        }
        return gauges.get(index);
    }

    List<Gauge> gauges() {
        return gauges;
    }

    void read() {
        for (int i = 0; i < gauges.size(); i++) {
            Gauge gauge = gauges.get(i);
            long retries = gauge.now.retries;
            long failures = gauge.now.failures;
            allocators.read(gauge.device, gauge.now);
            if (gauge.device != Allocators.CPU && search.mayHaveRun()) {
                gauge.now.peak = search.mayHoldMemory() ? 0 : gauge.now.allocated;
                gauge.searched = true;
                gauge.excusedRetries += gauge.now.retries - retries;
                gauge.excusedFailures += gauge.now.failures - failures;
            }
            gauge.peak = Math.max(gauge.peak, gauge.now.peak);
            gauge.profiledPeak = Math.max(gauge.profiledPeak, gauge.now.peak);
            gauge.watchedPeak = Math.max(gauge.watchedPeak, gauge.now.peak);
            gauge.noteLows();
            for (int j = 0; j < busy.size(); j++) {
                ThreadPhase thread = busy.get(j);
                thread.peaks = i < thread.peaks.length ? thread.peaks : Arrays.copyOf(thread.peaks, gauges.size());
                thread.peaks[i] = Math.max(thread.peaks[i], gauge.now.peak);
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

    long freshTotal() {
        read();
        return total();
    }

    Counters fresh(int device) {
        read();
        return gauges.stream()
                .filter(gauge -> gauge.device == device)
                .findFirst()
                .map(gauge -> gauge.now)
                .orElseGet(Counters::new);
    }

    void beginPhase(ThreadPhase thread, Phase phase) {
        read();
        Arrays.fill(thread.peaks, 0);
        busy.add(thread);
        thread.phase = phase;
        thread.phaseStart = time();
    }

    void noteStart(ThreadWork work) {
        if (work.allocatedAtStart.length < gauges.size()) {
            work.allocatedAtStart = new long[gauges.size()];
        }
        for (int i = 0; i < gauges.size(); i++) {
            work.allocatedAtStart[i] = gauges.get(i).now.allocated;
        }
    }

    Step.Span endPhase(ThreadPhase thread) {
        Phase phase = thread.phase;
        try {
            read();
        } finally {
            busy.remove(thread);
            thread.phase = Phase.NONE;
        }
        thread.phaseEnd = time();
        return new Step.Span(phase, thread.phaseStart, thread.phaseEnd - thread.phaseStart, usages(thread));
    }

    /** With the thread's peaks, or else those since the last step. */
    List<Usage> usages(@Nullable ThreadPhase thread) {
        if (gauges.size() <= 2) {
            return gauges.size() == 1 ? List.of(usage(0, thread)) : List.of(usage(0, thread), usage(1, thread));
        }
        return IntStream.range(0, gauges.size()).mapToObj(i -> usage(i, thread)).toList();
    }

    private Usage usage(int index, @Nullable ThreadPhase thread) {
        Gauge gauge = gauges.get(index);
        return new Usage(
                gauge.name, gauge.now.allocated, gauge.now.reserved, thread == null ? gauge.peak : thread.peaks[index]);
    }

    int busyThreads() {
        return busy.size() + quiet.threadsInForward();
    }

    /** Whether another thread is, so that this one must not look at them. */
    boolean isChangingGradients() {
        for (int i = 0; i < busy.size(); i++) {
            if (busy.get(i).changesGradients && !busy.get(i).isCurrent()) {
                return true;
            }
        }
        return false;
    }

    boolean isAnotherThreadInAModel() {
        for (int i = 0; i < busy.size(); i++) {
            if (!busy.get(i).phase.isCheckpoint() && !busy.get(i).isCurrent()) {
                return true;
            }
        }
        return quiet.threadsInForward() > 0;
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
            devices[i] = describe(gauge, allocated, reserved);
            gauge.recorded = now.allocated;
            gauge.peak = now.allocated;
            gauge.low = now.allocated;
            gauge.pinned = now.stranded;
            gauge.lowSinceTrainStep = kind == Kind.TRAIN ? Long.MAX_VALUE : gauge.lowSinceTrainStep;
        }
        return List.of(devices);
    }

    /** As the latest reading left them. */
    List<DeviceMemory> devices() {
        return gauges.stream()
                .map(gauge -> describe(gauge, gauge.now.allocated, gauge.now.reserved))
                .toList();
    }

    private DeviceMemory describe(Gauge gauge, long allocated, long reserved) {
        Counters now = gauge.now;
        long peak = Math.max(gauge.peak, allocated);
        long capacity = gpus.capacity(gauge.device);
        long inPages = pages == null ? 0 : pages.on(gauge.device, now, peak, capacity);
        return new DeviceMemory(
                gauge.name,
                allocated,
                reserved,
                peak,
                gauge.retained,
                Math.max(inPages, now.stranded),
                Math.max(inPages, Math.min(gauge.pinned, now.stranded)),
                now.retries - gauge.excusedRetries,
                now.failures - gauge.excusedFailures,
                capacity,
                gpus.outside(gauge.device));
    }

    HostMemory host() {
        return hostAt(time());
    }

    HostMemory hostAt(long now) {
        return host.read(clock.nanosAt(now), gauges.get(0).now, arrays.buffers().total(), arrays.copies());
    }

    /** Reads everything anew, where a figure from a moment ago will not do. */
    HostMemory freshHost() {
        read();
        host.refresh();
        return host();
    }
}
