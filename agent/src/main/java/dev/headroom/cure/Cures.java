package dev.headroom.cure;

import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.Probes;
import dev.headroom.recorder.Recorder;
import dev.headroom.support.Daemon;
import dev.headroom.support.Faults;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The cures that are on. Each field is null unless its cure is. */
public final class Cures implements Consumer<TraceRecord> {
    private static final long CHORE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    public final @Nullable CheckpointCure checkpoints;
    public final @Nullable BufferCure buffers;
    public final @Nullable LeakCure leaks;
    public final @Nullable ActivationCure activations;
    public final @Nullable OffloadCure offload;
    public final @Nullable ValidationCure validation;

    private final @Nullable FragmentationCure fragmentation;
    private final @Nullable Shortage shortage;
    private final List<Savings> savings = new ArrayList<>();
    private final Thread chores = Daemon.create("cures", this::doChores);
    private volatile boolean stopped;

    public interface Listener {
        long time();

        /** For the trace, the log and the rules. */
        void state(Cured cured);

        /** For the metrics, between statements. */
        void refresh(Cured cured);

        void notice(String message);
    }

    /** None of it acts before {@link #start}. */
    public Cures(
            Treatment treatment, Probes probes, Recorder recorder, ClassLoader loader, Path tmpdir, Listener listener) {
        Engine engine = new Engine(probes.framework(), loader);
        BufferCure bufferCure = treatment.has(Cure.BUFFERS) ? new BufferCure(engine, listener) : null;
        buffers = bufferCure;
        checkpoints = treatment.has(Cure.CHECKPOINTS)
                ? new CheckpointCure(
                        engine, tmpdir, bufferCure == null ? (manager, buffer) -> {} : bufferCure::made, listener)
                : null;
        leaks = treatment.has(Cure.LEAKS) && bufferCure != null
                ? new LeakCure(engine, recorder.arrays(), (ExactAllocators) probes.allocators(), bufferCure, listener)
                : null;
        activations = treatment.has(Cure.ACTIVATIONS) && leaks != null
                ? new ActivationCure(engine, probes, leaks.findable, listener)
                : null;
        HostRoom room = new HostRoom(probes.host());
        offload = treatment.has(Cure.OFFLOAD)
                ? new OffloadCure(engine, probes, room, recorder.arrays(), tmpdir, listener)
                : null;
        shortage = leaks == null ? null : new Shortage(room, leaks, offload);
        validation = treatment.has(Cure.VALIDATION)
                ? new ValidationCure(engine, probes.allocators(), recorder::currentLine, listener)
                : null;
        fragmentation = treatment.has(Cure.FRAGMENTATION)
                ? new FragmentationCure(probes.host(), treatment.switchedSegments(), listener)
                : null;
        Stream.of(
                        Optional.ofNullable(checkpoints).map(cure -> cure.savings),
                        Optional.ofNullable(buffers).map(cure -> cure.savings),
                        Optional.ofNullable(fragmentation).map(cure -> cure.savings),
                        Optional.ofNullable(leaks).map(cure -> cure.savings),
                        Optional.ofNullable(activations).map(cure -> cure.savings),
                        Optional.ofNullable(offload).map(cure -> cure.savings),
                        Optional.ofNullable(validation).map(cure -> cure.savings))
                .forEach(each -> each.ifPresent(savings::add));
    }

    public void start() {
        if (leaks != null) {
            leaks.start();
        }
        if (offload != null) {
            offload.start();
        }
        if (shortage != null) {
            shortage.start();
        }
        if (fragmentation != null) {
            fragmentation.savings.publish(false);
        }
        chores.start();
    }

    @Override
    public void accept(TraceRecord record) {
        if (record instanceof Step step) {
            see(step);
        } else if (record instanceof Forwards forwards && validation != null) {
            validation.see(forwards);
        } else if (record instanceof Finding finding && leaks != null) {
            leaks.see(finding);
        }
    }

    private void see(Step step) {
        if (buffers != null) {
            buffers.see(step);
        }
        if (leaks != null) {
            leaks.see(step);
        }
        if (offload != null) {
            offload.see(step);
        }
        if (shortage != null) {
            shortage.see(step);
        }
        if (validation != null) {
            validation.see(step);
        }
        if (fragmentation != null) {
            fragmentation.see(step);
        }
    }

    /** Storages die on autograd's threads too, and those that were lent before a detach die after it. */
    private void doChores() {
        while (!stopped || (buffers != null && Loans.areAnyOpen())) {
            Daemon.pause(CHORE_NANOS);
            try {
                if (buffers != null) {
                    buffers.freeEnded();
                }

                if (shortage != null && !stopped) {
                    shortage.lookAtHost();
                }
                savings.stream()
                        .filter(each -> offload == null || each != offload.savings || offload.isReadyToTell())
                        .forEach(Savings::publishIfNotable);
            } catch (OutOfMemoryError fault) {
                Faults.add(fault);
            }
        }
    }

    /** States the final figures. The cures go on, since shutdown hooks may still save or compute. */
    public void finish() {
        savings.forEach(each -> each.publish(true));
    }

    /** Before the hooks are taken out. */
    public void stop() {
        stopped = true;
        if (shortage != null) {
            shortage.stop();
        }
        if (offload != null) {
            offload.stop();
        }
        if (leaks != null) {
            leaks.stop();
        }
        if (buffers != null) {
            buffers.stop();
        }
    }
}
