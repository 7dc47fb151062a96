package dev.headroom.cure;

import static dev.headroom.trace.DeviceMemory.LARGE_SEGMENT;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.NativeCures;
import dev.headroom.probe.NativeOffload;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Step;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Makes room on a device, in the allocator's call: when it has refused a tensor, and when one would pass the device's ceiling.
 * It closes garbage first, then moves what is saved for backward, and last the optimizer's state.
 */
final class Shortage implements NativeCures.Reclaimer {
    private static final long NO_CEILING = Long.MAX_VALUE;

    /** A GPU's ceiling lies this share and a page of the allocator's below what failed, for what that strands. */
    private static final int MARGIN_SHARE = 32;

    /** It frees this share of the ceiling more than it must, so that it is not called for every tensor. */
    private static final int SLACK_SHARE = 16;

    private final HostRoom room;
    private final LeakCure leaks;
    private final @Nullable OffloadCure offload;
    private final Map<Integer, Device> devices = new ConcurrentHashMap<>();

    private static final class Device {
        final int index;
        volatile long ceiling = NO_CEILING;

        /** The demand at which a sweep last found little. Until that is clearly passed, another would find as little. */
        volatile long sweptInVainAt;

        /** What other processes had left of it when its ceiling was learnt. */
        volatile long usable;

        Device(int index) {
            this.index = index;
        }

        long allocated() {
            return NativeCures.allocated(index);
        }

        void setCeiling(long bytes) {
            ceiling = bytes;
            NativeCures.setCeiling(index, bytes);
        }
    }

    Shortage(HostRoom room, LeakCure leaks, @Nullable OffloadCure offload) {
        this.room = room;
        this.leaks = leaks;
        this.offload = offload;
    }

    void start() {
        device(Allocators.CPU).setCeiling(room.ceilingFor(0));
        NativeCures.retryAllocations(this);
    }

    void stop() {
        NativeCures.retryAllocations(null);
    }

    private Device device(int index) {
        return devices.computeIfAbsent(index, Device::new);
    }

    /** It only lowers the CPU's ceiling: a tensor that is not written yet takes no pages, and would seem to be free. */
    void lookAtHost() {
        NativeCures.lowerCeilingTo(Allocators.CPU, room.ceilingFor(0));
    }

    /** A GPU's ceiling is learnt anew once another process has made way. */
    void see(Step step) {
        for (int i = 0; devices.size() > 1 && i < step.devices().size(); i++) {
            DeviceMemory memory = step.devices().get(i);
            Device gpu = devices.get(Allocators.index(memory.name()));
            if (gpu != null && !memory.isCpu()) {
                long usable = memory.capacity() - memory.outside();
                if (gpu.usable > 0 && usable - gpu.usable > gpu.usable / SLACK_SHARE) {
                    gpu.setCeiling(NO_CEILING);
                    gpu.usable = usable;
                }
                gpu.usable = gpu.usable > 0 ? Math.min(gpu.usable, usable) : usable;
            }
        }
    }

    @Override
    public boolean reclaim(int failures, int index, long bytes, long caller) {
        Device device = device(index);
        return failures == 0
                ? stayUnderCeiling(device, bytes)
                : !leaks.isFutile(failures, caller) && recover(device, failures, bytes, caller);
    }

    private boolean stayUnderCeiling(Device device, long bytes) {
        boolean isCpu = device.index == Allocators.CPU;
        if (isCpu) {
            device.setCeiling(room.ceilingFor(device.allocated() + bytes));
        }
        if (!fits(device, device.ceiling, bytes)) {
            makeRoom(device, device.ceiling, bytes);
            if (isCpu) {
                device.setCeiling(room.ceilingFor(device.allocated() + bytes));
            }
        }
        return fits(device, device.ceiling, bytes);
    }

    private boolean recover(Device device, int failures, long bytes, long caller) {
        long before = device.allocated();
        long usable = offload == null || !offload.hasOffers()
                ? 0
                : device.index == Allocators.CPU ? before : before + NativeOffload.freeOnCurrentGpu();
        if (bytes > usable) {
            boolean again = leaks.reclaim(failures, caller);
            if (before - device.allocated() >= bytes) {
                leaks.savings.rescued();
            }
            return again;
        }
        long failedAt = Math.min(usable, before + bytes);
        long ceiling = Math.min(device.ceiling, failedAt - failedAt / MARGIN_SHARE - LARGE_SEGMENT);
        device.setCeiling(ceiling);
        if (makeRoom(device, ceiling, bytes) == 0 && before - device.allocated() >= bytes) {
            leaks.savings.rescued();
        }
        if (device.allocated() < before) {
            return true;
        }
        // A sweep may free nothing, and yet leave more to autograd alone.
        boolean again = leaks.reclaim(failures, caller);
        return makeRoom(device, ceiling, bytes) > 0 || again;
    }

    private static boolean fits(Device device, long ceiling, long bytes) {
        return device.allocated() <= ceiling - bytes;
    }

    private boolean mayHaveGarbage(Device device, long bytes) {
        return demand(device, bytes) - device.sweptInVainAt > device.sweptInVainAt / SLACK_SHARE;
    }

    /** What the device would hold if nothing were moved. */
    private long demand(Device device, long bytes) {
        return device.allocated() + bytes + (offload == null ? 0 : NativeOffload.bytesAway(device.index));
    }

    /** Returns the bytes that it has moved. */
    private long makeRoom(Device device, long ceiling, long bytes) {
        boolean sweeps = mayHaveGarbage(device, bytes);
        if (sweeps) {
            long before = device.allocated();
            leaks.sweepNow(false);
            device.sweptInVainAt = before - device.allocated() <= Math.max(LARGE_SEGMENT, ceiling / SLACK_SHARE)
                    ? demand(device, bytes)
                    : 0;
        }
        long moved =
                offload == null || fits(device, ceiling, bytes) ? 0 : move(offload, device, ceiling, bytes, sweeps);
        // The host refuses nothing, so this is its last chance.
        if (sweeps && device.index == Allocators.CPU && !fits(device, ceiling, bytes)) {
            leaks.sweepNow(true);
        }
        return moved;
    }

    private long move(OffloadCure mover, Device device, long ceiling, long bytes, boolean hasSwept) {
        long target = ceiling - ceiling / SLACK_SHARE - bytes;
        long demand = demand(device, bytes);
        long moved = mover.moveSaved(device.index, device.allocated() - target);
        // What the application's own blocks have made is autograd's alone only once a sweep has closed its arrays.
        if (!fits(device, ceiling, bytes)
                && !hasSwept
                && bytes < ceiling
                && leaks.hasNewArrays()
                && NativeOffload.hasSavedTensors()
                && leaks.sweepNow(false)) {
            moved += mover.moveSaved(device.index, device.allocated() - target);
        }
        if (!fits(device, ceiling, bytes)) {
            moved += mover.moveState(device.index, device.allocated() - target);
        }
        mover.roomMade(device.index, moved, demand, ceiling, fits(device, ceiling, bytes));
        return moved;
    }
}
