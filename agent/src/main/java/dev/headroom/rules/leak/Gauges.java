package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.INCREMENTS;
import static dev.headroom.rules.leak.LeakPolicy.LARGEST_WORKSPACE;
import static dev.headroom.rules.leak.LeakPolicy.NOTABLE_BYTES;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static dev.headroom.trace.RuleNames.CUBLAS_WORKSPACES;

import dev.headroom.ledger.EvidenceSource;
import dev.headroom.ledger.LedgerSnapshot;
import dev.headroom.ledger.Role;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.support.Sizes;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Reads the memory that is in no account, less what has come for a known reason and is no growth. */
final class Gauges {
    /** Asking malloc is slow, so it waits until the resident size has moved this far. */
    private static final long RSS_STEP = 8 * MIB;

    private final Findings findings;
    private final EvidenceSource evidence;
    private final long heapMax;
    private final Map<String, Gauge> gauges = new HashMap<>();
    private long rss;
    private boolean heapFell;
    private boolean oldGarbageSeen;

    private static final class Gauge {
        long measured;
        long excused;

        /** What may bring memory with it, such as the number of threads. */
        long reasons;

        /** Returns the part of its gain, up to {@code mostForEach} new reason, that is excused. */
        long set(long bytes, long newReasons, long mostForEach) {
            long gain = Math.max(
                    0,
                    Math.min(
                            bytes - measured,
                            Math.min(Integer.MAX_VALUE, Math.abs(newReasons - reasons)) * mostForEach));
            measured = bytes;
            reasons = newReasons;
            excused += gain;
            return gain;
        }
    }

    Gauges(Findings findings, EvidenceSource evidence, Run run) {
        this.findings = findings;
        this.evidence = evidence;
        heapMax = run.heapMax();
    }

    static @Nullable Increment figureIn(Reading reading, String gauge) {
        Long bytes = reading.gauges().get(gauge);
        return bytes == null ? null : new Increment(reading.at(), bytes, 0, 0);
    }

    Reading read(LedgerSnapshot ledger, Step step) {
        ledger.unattributed().forEach((device, bytes) -> readDevice(device, bytes, ledger, step));
        if (Math.abs(step.host().rss() - rss) >= RSS_STEP) {
            evidence.nativeBytes().ifPresent(bytes -> readNative(bytes, ledger, step));
        }
        readHeap(step.host().heapLive());
        Map<String, Long> figures = new TreeMap<>();
        gauges.forEach((name, gauge) -> figures.put(name, gauge.measured - gauge.excused));
        return new Reading(ledger, step, figures);
    }

    private Gauge gauge(String name) {
        return gauges.computeIfAbsent(name, key -> new Gauge());
    }

    /** Each thread that runs a model on a GPU gets a workspace for good. */
    private void readDevice(String device, long bytes, LedgerSnapshot ledger, Step step) {
        int threads = ledger.threads();
        long gain = gauge(device).set(bytes, threads, LARGEST_WORKSPACE);
        long workspaces = Math.min(bytes, gauge(device).excused);
        if (gain > 0
                && threads >= INCREMENTS
                && workspaces >= NOTABLE_BYTES
                && !device.equals(DeviceMemory.CPU)
                && ledger.total(Role.WRAPPER).handles() < INCREMENTS) {
            findings.report(
                    new Draft(CUBLAS_WORKSPACES, device, "")
                            .warnIf(workspaces
                                    > Room.on(device, new Reading(ledger, step, Map.of()))
                                            .bytes())
                            .says(
                                    workspaces,
                                    "each thread that runs a model gets a cuBLAS workspace of "
                                            + Sizes.format(workspaces / threads) + " for good, so " + threads
                                            + " threads hold " + Sizes.format(workspaces) + " of " + device)
                            .at(evidence.currentLine())
                            .fix(
                                    "run the models on fewer threads, or start the JVM with CUBLAS_WORKSPACE_CONFIG=:16:8 in its environment"));
        }
    }

    /** A new thread brings buffers of its own, and the driver takes host memory for what it maps on a GPU. */
    private void readNative(long bytes, LedgerSnapshot ledger, Step step) {
        rss = step.host().rss();
        long mapped = step.devices().stream().mapToLong(DeviceMemory::reserved).sum();
        gauge(Finding.HOST).set(bytes, ledger.threads() + mapped, GIB);
    }

    private void readHeap(long live) {
        Gauge heap = gauge(Finding.HEAP);
        heapFell = heap.measured - live > heapMax / 16;
        oldGarbageSeen |= heapFell;
        heap.measured = live;
    }

    /**
     * A young collection leaves the old generation's garbage. Once some of that has been seen to go, the figure is trusted
     * only after such a fall, or above what a collector lets garbage fill.
     */
    boolean isHeapInDoubt() {
        return oldGarbageSeen && !heapFell && heapMax - gauge(Finding.HEAP).measured >= heapMax / 8;
    }
}
