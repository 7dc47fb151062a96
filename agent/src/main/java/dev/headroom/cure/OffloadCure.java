package dev.headroom.cure;

import static dev.headroom.support.Sizes.GIB;

import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.NativeOffload;
import dev.headroom.probe.Probes;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** Moves tensors that nothing is using from a GPU to the host, or from the CPU to a file, and says what that costs. */
public final class OffloadCure {
    /** Of the disk's free space, for checkpoints and logs. */
    private static final long SPARED_ON_DISK = GIB;

    /** The first step makes the gradients and the optimizer's state, so it is not like the others. */
    private static final int STEPS_BEFORE_TELLING = 2;

    public final OptimizerStates states;
    final Savings savings;

    private final Engine engine;
    private final Probes probes;
    private final HostRoom room;
    private final Path tmpdir;
    private final boolean tmpdirIsInMemory;
    private final Cures.Listener listener;
    private final Map<Integer, Traffic> traffic = new ConcurrentHashMap<>();
    private final AtomicBoolean toldOfExhaustion = new AtomicBoolean();
    private volatile boolean lackedRoom;
    private volatile int stepsWithTraffic;
    private volatile long mostInAStep;
    private volatile String cost = "";

    /** One device's, since the latest step. */
    private static final class Traffic {
        long bytes;
        long demand;
        long ceiling;
        long nanosBefore;
    }

    OffloadCure(Engine engine, Probes probes, HostRoom room, OpenArrays open, Path tmpdir, Cures.Listener listener) {
        this.engine = engine;
        this.probes = probes;
        this.room = room;
        this.tmpdir = tmpdir;
        tmpdirIsInMemory = isInMemory(tmpdir);
        this.listener = listener;
        states = new OptimizerStates(engine, open);
        savings = new Savings(
                Cure.OFFLOAD,
                listener,
                (count, size) -> cost.isEmpty() ? "has moved " + size + " of tensors out of the way" : cost);
    }

    void start() {
        NativeOffload.nameFileAfter(
                tmpdir.toAbsolutePath().resolve("headroom-offload-XXXXXX").toString());
        NativeOffload.hookAutograd(true);
    }

    void stop() {
        NativeOffload.hookAutograd(false);
        states.takeAllBack();
    }

    boolean hasOffers() {
        return NativeOffload.hasSavedTensors() || states.areAny();
    }

    /** Each returns the bytes that have left. */
    long moveSaved(int device, long wanted) {
        return move(device, false, wanted);
    }

    long moveState(int device, long wanted) {
        return states.moveBy(() -> move(device, true, wanted));
    }

    private long move(int device, boolean state, long wanted) {
        NativeOffload.Moved moved =
                NativeOffload.move(device, state, wanted, device == Allocators.CPU ? roomOnDisk() : room.left());
        lackedRoom |= moved.lackedRoom();
        return moved.bytes();
    }

    private long roomOnDisk() {
        long free = tmpdir.toFile().getUsableSpace();
        return tmpdirIsInMemory
                ? 0
                : free - Math.min(SPARED_ON_DISK, tmpdir.toFile().getTotalSpace() / 16);
    }

    private static boolean isInMemory(Path folder) {
        try {
            return Set.of("tmpfs", "ramfs").contains(Files.getFileStore(folder).type());
        } catch (IOException unknown) {
            return false;
        }
    }

    /** {@code demand} is what the device would have held with nothing moved. */
    void roomMade(int device, long moved, long demand, long ceiling, boolean wasEnough) {
        if (moved > 0) {
            savings.add(1, moved);
            Traffic sinceStep = traffic.computeIfAbsent(device, none -> new Traffic());
            synchronized (sinceStep) {
                sinceStep.bytes += moved;
                sinceStep.demand = Math.max(sinceStep.demand, demand);
                sinceStep.ceiling = ceiling;
            }
            // A GPU has a ceiling only once it has refused a tensor. The host's lies a little below its limit.
            if (device != Allocators.CPU || demand - ceiling > room.spared()) {
                savings.rescued();
                // From a module's second run on, its optimizer would fuse operations into one that holds all their
                // results.
                engine.torch.setGraphExecutorOptimize(false);
            }
        }
        if (lackedRoom && !wasEnough) {
            tellOfExhaustion(device);
        }
        lackedRoom = false;
    }

    private void tellOfExhaustion(int device) {
        String why = "cure=offload had moved " + Sizes.format(NativeOffload.bytesAway(device)) + " from "
                + Allocators.name(device) + " when "
                + (device != Allocators.CPU
                        ? "the host reached its limit of "
                                + Sizes.format(probes.host().limit())
                        : tmpdirIsInMemory
                                ? "it found that " + tmpdir
                                        + " is itself in memory; set the agent's option tmpdir to a folder on a disk"
                                : tmpdir + " could take no more; set the agent's option tmpdir to a folder with room");
        savings.exhausted(why);
        savings.publish(false);
        if (!toldOfExhaustion.getAndSet(true)) {
            listener.notice(why);
        }
    }

    void see(Step step) {
        for (int i = 0; !traffic.isEmpty() && i < step.devices().size(); i++) {
            DeviceMemory device = step.devices().get(i);
            Traffic sinceStep = traffic.get(Allocators.index(device.name()));
            if (sinceStep != null && step.kind() != Kind.EVAL) {
                see(step, device, sinceStep);
            }
        }
    }

    private void see(Step step, DeviceMemory device, Traffic sinceStep) {
        int index = Allocators.index(device.name());
        synchronized (sinceStep) {
            long nanos = NativeOffload.copyNanos(index);
            stepsWithTraffic += sinceStep.bytes > 0 ? 1 : 0;
            if (sinceStep.bytes > (stepsWithTraffic <= STEPS_BEFORE_TELLING ? 0 : mostInAStep)) {
                mostInAStep = sinceStep.bytes;
                cost = "moves " + Sizes.format(sinceStep.bytes) + " of "
                        + (states.hasMoved() ? "the optimizer's state and of " : "") + "what backward needs from "
                        + device.name() + " to "
                        + (device.isCpu() ? "a file in " + tmpdir : "the host") + " and back in a step, which takes "
                        + TimeUnit.NANOSECONDS.toMillis(nanos - sinceStep.nanosBefore) + " ms"
                        + withoutIt(
                                Step.rows(step.inputs()),
                                device.retained() + NativeOffload.bytesAway(index),
                                sinceStep);
            }
            sinceStep.nanosBefore = nanos;
            sinceStep.bytes = 0;
            sinceStep.demand = 0;
        }
    }

    /** All but the {@code lasting} bytes are taken to grow with the batch. The demand was seen only as it passed the ceiling. */
    private String withoutIt(long batch, long lasting, Traffic step) {
        if (batch <= 0) {
            return "";
        }
        long enough = (long) ((double) batch * (step.ceiling - lasting) / (step.demand + step.ceiling / 8 - lasting));
        return enough < 1
                ? "; no batch would fit without it"
                : "; a batch of " + enough + " in place of " + batch + " would not need it";
    }

    boolean isReadyToTell() {
        return stepsWithTraffic >= STEPS_BEFORE_TELLING;
    }
}
