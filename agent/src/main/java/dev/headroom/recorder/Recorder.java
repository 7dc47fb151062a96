package dev.headroom.recorder;

import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Phase;
import dev.headroom.trace.TraceRecord;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Takes the application's calls, on any thread, and makes records of them. */
public final class Recorder {
    /** Even an empty array counts towards a tick, so that a pile of them is seen. */
    private static final long VOLUME_PER_ARRAY = 8 * KIB;

    /** libtorch may append a native stack trace. */
    private static final int MAX_MESSAGE = 4000;

    public final Tensors tensors;
    public final Passes passes;
    public final Updates updates;

    final Origins origins;
    final Meter meter;
    final Steps steps;
    final Phases phases;
    final Censuses censuses;
    final Checkpoints checkpoints;
    final @Nullable AllocationWindow window;

    private final Sink sink;
    private final Clock clock;

    /** Where records go, one thread at a time. */
    public interface Sink extends Consumer<TraceRecord> {
        /** Waits, though not for long, until all so far is in the trace and the log. */
        void flush();
    }

    public Recorder(Probes probes, StepRange allocations, Sink sink) {
        this.sink = sink;
        Framework framework = probes.framework();
        Allocators allocators = probes.allocators();
        origins = new Origins(framework);
        tensors = new Tensors(framework, allocators, origins);
        meter = new Meter(allocators, probes.gpus(), probes.host(), tensors);
        steps = new Steps(meter, tensors, sink);
        censuses = new Censuses(framework, allocators, probes.host(), meter, tensors, steps, sink);
        checkpoints = new Checkpoints(framework, meter, probes.host(), tensors, origins);
        window = allocators instanceof ExactAllocators exact
                ? new AllocationWindow(exact, meter, tensors, origins, steps, allocations, sink)
                : null;
        phases = new Phases(meter, steps, origins, censuses, window);
        updates = new Updates(framework, phases, meter, steps, origins);
        GraphWatch graphs = new GraphWatch(framework, allocators, meter, tensors, origins, censuses, this::record);
        passes = new Passes(framework, phases, updates, graphs, meter, steps, censuses, sink);
        clock = new Clock(this, probes.host());
    }

    /** The clock also runs {@code chore}, on each beat. */
    public void start(Runnable chore) {
        clock.start(chore);
    }

    public long time() {
        return meter.time();
    }

    public void arrayOpened(long handle, boolean onBuffer) {
        Lane lane = phases.lane();
        tensors.opened(lane, handle, onBuffer);
        meter.use(lane.newDevice);
        if (window != null && window.isOpen() && lane.phase != Phase.UPDATE) {
            window.label(lane, lane.newOrigin, false);
        }
        // This array may yet prove to be a view, so it counts only from the next one on.
        if (lane.volume > MIB) {
            synchronized (meter) {
                if (steps.addVolume(lane.volume, lane.predictions == 0 && !lane.round.isOpen())) {
                    phases.endStep(null, Kind.TICK);
                }
            }
            lane.volume = 0;
        }
        lane.volume += lane.newBytes + VOLUME_PER_ARRAY;
    }

    public void arrayIsView(Object array) {
        Lane lane = phases.lane();
        lane.volume -= lane.newBytes;
        lane.newBytes = 0;
        tensors.markView(array);
    }

    /** Returns whether to call {@link #arrayFreed} afterwards: the CUDA allocator keeps no low point of its own. */
    public boolean arrayClosing(long handle) {
        long bytes = tensors.closing(handle);
        if (bytes == 0) {
            return false;
        }
        Lane lane = phases.lane();
        lane.freedOnGpu += lane.phases == 0 ? bytes : 0;
        return lane.closingManagers == 0 && lane.freedOnGpu >= MIB;
    }

    public void managerOpened(Object manager, boolean isBase) {
        tensors.managers.opened(manager, isBase);
    }

    public void managerClosing() {
        tensors.managers.closed();
        if (meter.usesGpu()) {
            phases.lane().closingManagers++;
        }
    }

    /** All of a manager's arrays share one reading. */
    public void managerClosed() {
        if (meter.usesGpu()) {
            Lane lane = phases.lane();
            if (lane.closingManagers > 0 && --lane.closingManagers == 0 && lane.freedOnGpu > 0) {
                arrayFreed();
            }
        }
    }

    public void arrayFreed() {
        phases.lane().freedOnGpu = 0;
        synchronized (meter) {
            meter.read();
        }
    }

    public void bufferWrapped(int bytes) {
        if (phases.lane().checkpoints == 0) {
            tensors.buffers.wrapped(bytes, tensors.age);
        }
    }

    public void checkpointStarted(Supplier<Transfer> transfer) {
        Lane lane = phases.lane();
        if (lane.checkpoints++ > 0) {
            return;
        }
        updates.endRound(lane);
        checkpoints.begin(lane, transfer.get(), steps.count(Kind.TRAIN)).ifPresent(checkpoint -> {
            synchronized (meter) {
                phases.enter(lane, checkpoint.phase());
                sink.accept(checkpoint);
            }
            if (checkpoint.isLarge()) {
                clock.wake();
                sink.flush();
            }
        });
    }

    public void checkpointEnded(boolean failed) {
        Lane lane = phases.lane();
        if (lane.checkpoints > 0 && --lane.checkpoints == 0 && checkpoints.isRunning(lane)) {
            synchronized (meter) {
                try {
                    phases.leave(lane);
                } finally {
                    checkpoints.end(lane, failed).ifPresent(sink);
                }
            }
        }
    }

    /** An error passes many hooks on its way out, and is recorded at the first. */
    public void allocationFailed(Object error, String message) {
        Lane lane = phases.lane();
        if (lane.lastFailure == System.identityHashCode(error)) {
            return;
        }
        lane.lastFailure = System.identityHashCode(error);
        Origin origin = origins.here();
        synchronized (meter) {
            if (window != null) {
                window.label(lane, origin, true);
                window.close();
            }
            censuses.atFailure();
            sink.accept(new Failure(
                    meter.time(),
                    lane.phase,
                    message.substring(0, Math.min(message.length(), MAX_MESSAGE)),
                    meter.freshHost(),
                    Origin.lines(origin)));
        }
        sink.flush();
    }

    /** Callers hold the meter's lock. */
    void notice(String message) {
        sink.accept(new Notice(meter.time(), message));
    }

    private void record(Forwards forwards) {
        synchronized (meter) {
            if (window != null && forwards.bytes() > MIB) {
                window.suspect(Forwards.class);
            }
            sink.accept(forwards);
        }
    }

    /** Records what is left, runs {@code last} under the lock, and stops the clock. */
    public void finish(Runnable last) {
        clock.stop();
        synchronized (meter) {
            updates.finish();
            if (window != null) {
                window.close();
            }
            steps.finish();
            last.run();
        }
    }
}
