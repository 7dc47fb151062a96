package dev.headroom.plan;

import dev.headroom.support.Sizes;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Run;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;

/** What the cures {@code activations} and {@code offload} would do for a step, by its replay. */
public final class CureOffers {
    private final Planner planner;
    private final Planner.Device device;
    private final Run run;
    private final long hostRoom;

    /** {@code hostRoom} is what the host has free, for tensors that leave a GPU. */
    public CureOffers(Planner planner, Planner.Device device, Run run, long hostRoom) {
        this.planner = planner;
        this.device = device;
        this.run = run;
        this.hostRoom = hostRoom;
    }

    private boolean isOnCpu() {
        return planner.profile().device().equals(DeviceMemory.CPU);
    }

    private boolean offersActivations() {
        return Cure.ACTIVATIONS.isWorthOffering(run);
    }

    private boolean offersOffload() {
        return Cure.OFFLOAD.isWorthOffering(run) && planner.profile().kind() == Kind.TRAIN;
    }

    List<Offer> offers() {
        Load load = planner.asRun();
        List<Offer> offers = new ArrayList<>();
        if (offersActivations()) {
            offers.add(offer(
                    Cure.ACTIVATIONS,
                    "cure=activations, which closes each intermediate result once its block has done with it",
                    load.with(Relief.ACTIVATIONS)));
        }
        if (offersOffload()) {
            long moved = moved(load);
            offers.add(offer(
                    Cure.OFFLOAD,
                    "cure=all, whose cure offload "
                            + (moved > 0 ? "would move about " + Sizes.format(moved) : "moves tensors, when it must,")
                            + (isOnCpu() ? " to a file" : " to the host") + " and back in each step",
                    load.with(Relief.OFFLOAD)));
        }
        return offers;
    }

    private Offer offer(Cure cure, String option, Load load) {
        return new Offer(
                "cure=" + cure,
                Purpose.ACTIVATIONS,
                true,
                "start the JVM with the agent's option " + option,
                planner.peak(planner.asRun(), device.expandable()) - planner.peak(load, device.expandable()),
                fits(load));
    }

    private long moved(Load load) {
        return planner.peak(load.with(Relief.ACTIVATIONS), true) - device.capacity();
    }

    /** cure=all brings expandable segments too. */
    private boolean fits(Load load) {
        return load.relief() == Relief.OFFLOAD
                ? planner.fits(load, new Planner.Device(device.capacity(), true))
                        && (isOnCpu() || moved(load) < hostRoom)
                : planner.fits(load, device);
    }

    /** The advised size under the cure, or 0 if none fits or the cure is not on offer. */
    public long advised(Relief relief, LongFunction<Load> loads) {
        return (relief == Relief.OFFLOAD ? offersOffload() : offersActivations())
                ? Planner.largest(size -> fits(loads.apply(size).with(relief))) * (100 - planner.margin()) / 100
                : 0;
    }
}
