package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.HostProbe;
import dev.headroom.recorder.steps.Transfer.Route;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.Checkpoint.Need;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Phase;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Predicts what a save or load will need, and measures what it took. */
final class Checkpoints {
    /** Java 17 copies a write through a direct buffer of its size, and keeps that. Java 25 does not. */
    private static final boolean WRITES_THROUGH_DIRECT_BUFFER =
            Runtime.version().feature() < 25;

    private static final long STREAMING = 16 * MIB;

    private final Meter meter;
    private final HostProbe hostProbe;
    private final OpenArrays arrays;
    private final Allocators allocators;

    private final Map<ThreadPhase, Running> running = new HashMap<>();
    private final boolean streams;
    private long heapTouched;
    private long largestWritten;

    private static final class Running {
        final Checkpoint begin;
        final long highWater;
        final @Nullable Object moduleManager;
        final long[] allocated;
        long threadBytes;
        long rss;
        long heap;

        Running(Checkpoint begin, long highWater, @Nullable Object moduleManager, long[] allocated) {
            this.moduleManager = moduleManager;
            this.allocated = allocated;
            this.begin = begin;
            this.highWater = highWater;
        }
    }

    Checkpoints(Sources sources, Meter meter) {
        this.meter = meter;
        hostProbe = sources.probes().host();
        streams = sources.probes().streamsCheckpoints();
        arrays = sources.arrays();
        allocators = sources.probes().allocators();
    }

    Checkpoint begin(ThreadPhase thread, PlannedTransfer planned, long step) {
        Transfer transfer = planned.transfer();
        TransferSize arrays = planned.arrays();
        long bytes = transfer.fileBytes() > 0 ? transfer.fileBytes() : arrays.bytes() + planned.scriptBytes();
        Phase phase = transfer.route().phase();
        HostMemory host = meter.freshHost();
        Checkpoint checkpoint = new Checkpoint(
                meter.time(),
                step,
                phase,
                transfer.call(),
                bytes,
                arrays.largest(),
                phase == Phase.SAVE ? arrays.onDevice() : 0,
                streams
                        ? streamedNeed(transfer.route(), arrays, bytes, host)
                        : need(transfer.route(), arrays, planned.scriptBytes(), bytes, host),
                host,
                planned.sites(),
                transfer.listener(),
                transfer.safetensors());
        Running started = new Running(
                checkpoint,
                hostProbe.rssHighWater(),
                transfer.moduleManager(),
                meter.gauges().stream().mapToLong(gauge -> gauge.now.allocated).toArray());
        started.threadBytes = allocators instanceof ExactAllocators exact ? exact.threadBytes() : 0;
        running.put(thread, started);
        return checkpoint;
    }

    /** The factors are the copies that DJL's code makes on each route; docs/warnings.md lists them. */
    private Need need(Route route, TransferSize arrays, long script, long bytes, HostMemory host) {
        long largest = arrays.largest();
        long direct = WRITES_THROUGH_DIRECT_BUFFER ? largest : 0;
        return switch (route) {
            case SAVE_PARAMETERS ->
                new Need(
                        2 * largest,
                        direct,
                        heapGrowth(3 * largest, host)
                                + (direct > largestWritten ? direct : 0)
                                + arrays.onDevice()
                                + script * 5 / 2);
            case ENCODE_TO_STREAM -> new Need(largest, 0, heapGrowth(largest, host) + arrays.onDevice());
            case ENCODE_TO_CHANNEL ->
                new Need(
                        largest,
                        direct,
                        heapGrowth(largest, host) + (direct > largestWritten ? direct : 0) + arrays.onDevice());
            case ENCODE_TO_BYTES -> new Need(2 * bytes, 0, heapGrowth(3 * bytes, host) + arrays.onDevice());
            case LOAD_PARAMETERS -> new Need(0, bytes, bytes);
            case LOAD_PARAMETERS_TO_GPU -> new Need(0, largest, Math.min(bytes, hostProbe.directMax()));
            case LOAD_SCRIPT_FILE -> new Need(0, 0, bytes);
            case LOAD_SCRIPT_STREAM -> new Need(0, 0, 4 * bytes);
            case DECODE_SAFETENSORS -> new Need(bytes, bytes, heapGrowth(bytes, host) + bytes);
        };
    }

    /** Under cure=checkpoints, only what the call returns is large. */
    private Need streamedNeed(Route route, TransferSize arrays, long bytes, HostMemory host) {
        return switch (route) {
            case SAVE_PARAMETERS, ENCODE_TO_STREAM, ENCODE_TO_CHANNEL, LOAD_PARAMETERS_TO_GPU ->
                new Need(0, 0, STREAMING);
            case LOAD_SCRIPT_STREAM -> new Need(0, 0, bytes);
            case ENCODE_TO_BYTES, LOAD_PARAMETERS, LOAD_SCRIPT_FILE, DECODE_SAFETENSORS ->
                need(route, arrays, 0, bytes, host);
        };
    }

    /** Heap that an earlier save has touched is resident already. */
    private long heapGrowth(long allocated, HostMemory host) {
        long touched = Math.max(host.heap(), Math.min(heapTouched, host.heapCommitted()));
        return Math.max(0, Math.min(Runtime.getRuntime().maxMemory(), host.heapLive() + allocated) - touched);
    }

    boolean isRunning(ThreadPhase thread) {
        return running.containsKey(thread);
    }

    boolean isAnyRunning() {
        return !running.isEmpty();
    }

    /** A spike can come and go inside one call, so the sampler's thread samples it. */
    HostMemory sample() {
        HostMemory host = meter.freshHost();
        for (Running each : running.values()) {
            // The kernel's own record is exact, but tells only of a new high.
            long highWater = hostProbe.rssHighWater();
            each.rss = Math.max(each.rss, Math.max(host.rss(), highWater > each.highWater ? highWater : 0));
            each.heap = Math.max(each.heap, host.heap());
        }
        heapTouched = Math.max(heapTouched, host.heap());
        return host;
    }

    Optional<CheckpointEnd> end(ThreadPhase thread, boolean failed) {

        Running done = running.get(thread);
        if (done == null) {
            return Optional.empty();
        }
        HostMemory host;
        try {
            host = sample();
            hostProbe.poll(false);
        } finally {
            running.remove(thread);
        }
        if (done.moduleManager != null && !failed) {
            bookModule(done, done.moduleManager);
        }
        Checkpoint begin = done.begin;
        largestWritten = Math.max(largestWritten, begin.phase() == Phase.SAVE ? begin.largest() : 0);
        return Optional.of(new CheckpointEnd(
                begin.time(),
                meter.time(),
                begin.phase(),
                begin.call(),
                failed,
                done.rss,
                Math.max(0, done.rss - begin.host().rss()),
                Math.max(0, done.heap - begin.host().heap()),
                Math.max(0, host.copies() - begin.host().copies()),
                host,
                meter.usages(null)));
    }

    /** What the load's own thread added. Where threads cannot be told apart, the file's size is nearer beside requests. */
    private void bookModule(Running load, Object manager) {
        int device = Allocators.CPU;
        long bytes = Long.MIN_VALUE;
        for (int i = 0; i < meter.gauges().size(); i++) {
            Meter.Gauge gauge = meter.gauges().get(i);
            long gain = gauge.now.allocated - (i < load.allocated.length ? load.allocated[i] : 0);
            device = gain > bytes ? gauge.device : device;
            bytes = Math.max(bytes, gain);
        }
        long weights = allocators instanceof ExactAllocators exact && exact.canTrace(device)
                ? exact.threadBytes() - load.threadBytes
                : meter.busyThreads() > 0 && load.begin.bytes() > 0 ? load.begin.bytes() : bytes;
        arrays.managers().moduleLoaded(manager, device, weights);
    }
}
