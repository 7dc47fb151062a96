package dev.headroom.recorder;

import dev.headroom.probe.HostProbe;
import dev.headroom.support.Daemon;
import dev.headroom.support.Faults;
import dev.headroom.trace.Kind;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The thread that records what no call of the application would: ticks, pulses, and spikes inside a save. */
final class Clock {
    private static final long PERIOD = TimeUnit.MILLISECONDS.toNanos(50);
    private static final long PERIOD_IN_CHECKPOINT = TimeUnit.MILLISECONDS.toNanos(4);
    private static final long HOST_PERIOD = TimeUnit.MILLISECONDS.toNanos(200);

    private final Recorder recorder;
    private final HostProbe host;
    private @Nullable Thread thread;
    private volatile boolean stopped;
    private boolean toldOfFullTable;
    private long polledAt = System.nanoTime();

    Clock(Recorder recorder, HostProbe host) {
        this.recorder = recorder;
        this.host = host;
    }

    void start(Runnable chore) {
        thread = Daemon.start("clock", () -> {
            while (!stopped) {
                Daemon.pause(recorder.checkpoints.isAnyRunning() ? PERIOD_IN_CHECKPOINT : PERIOD);
                try {
                    beat();
                    chore.run();
                } catch (Throwable fault) {
                    Faults.add(fault);
                }
            }
        });
    }

    private void beat() {
        recorder.tensors.table.checkCapacity();
        boolean inCheckpoint = recorder.checkpoints.isAnyRunning();
        if (System.nanoTime() - polledAt > HOST_PERIOD) {
            polledAt = System.nanoTime();
            host.poll(!inCheckpoint);
        } else {
            host.refresh();
        }
        synchronized (recorder.meter) {
            if (stopped) {
                return;
            }
            if (!toldOfFullTable && recorder.tensors.table.isFull()) {
                toldOfFullTable = true;
                recorder.notice(
                        "so many arrays are open that they may be a leak. To spare the heap, further ones are not followed");
            }
            if (inCheckpoint) {
                recorder.checkpoints.sample();
            }
            if (recorder.steps.isTickOverdue()) {
                recorder.phases.endStep(null, Kind.TICK);
            } else {
                recorder.steps.pulses.recordIfDue();
            }
        }
    }

    void wake() {
        LockSupport.unpark(thread);
    }

    void stop() {
        stopped = true;
        wake();
    }
}
