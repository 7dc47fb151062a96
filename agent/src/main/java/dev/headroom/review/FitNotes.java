package dev.headroom.review;

import dev.headroom.plan.Planner;
import dev.headroom.plan.Profiles;
import dev.headroom.support.Sizes;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Step;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** What an answer of {@link Fit} rests on, and what it leaves out. */
final class FitNotes {
    static final String NOT_IN_DJL =
            "Half precision is not offered: DJL has no autocast and no loss scaling, and bfloat16 aborts the JVM.";

    private FitNotes() {}

    /** Empty unless a cure allows more than the {@code advised} size. */
    static Optional<String> ofCures(String size, long advised, long withActivations, long withOffload) {
        List<String> parts = new ArrayList<>();
        if (withActivations > advised) {
            parts.add(withActivations + " with cure=activations");
        }
        if (withOffload > Math.max(advised, withActivations)) {
            parts.add(withOffload + " with cure=all, which moves tensors off the device");
        }
        return parts.isEmpty()
                ? Optional.empty()
                : Optional.of("With no change to the code, the " + size + " can be about "
                        + String.join(", and ", parts) + ".");
    }

    static List<String> of(Planner planner, long scratch, boolean forAnotherDevice) {
        Profile profile = planner.profile();
        List<String> notes = new ArrayList<>();
        notes.add("It replays " + profile.kind() + " step " + profile.step() + ", whose input was "
                + Step.describe(profile.inputs())
                + (profile.unbatched() ? ". " : "; the batch is the first dimension. ")
                + Sizes.format(planner.lasting()) + " stays whatever the batch.");
        if (Profiles.perRow(planner.longest()) > Profiles.perRow(profile.inputs())) {
            notes.add("It plans for the longest inputs seen, as in " + Step.describe(planner.longest())
                    + ", and takes memory to grow with their length, and attention with its square.");
        }
        if (planner.asRun().requests() > 1) {
            notes.add("It plans for " + planner.asRun().requests() + " requests at once, the most that were seen.");
        }
        if (planner.workspaces().streams() > 0) {
            notes.add("cuBLAS keeps a workspace for each thread and stream. It plans for the "
                    + Sizes.format(planner.workspaces().bytes()) + " of them that were seen, and for "
                    + Sizes.format(planner.lostToStreams()) + " beside them that other streams cannot use."
                    + " Without -Dai.djl.pytorch.enable_cuda_stream=true, a thread needs only one.");
        }
        if (profile.searched()) {
            notes.add("cuDNN tried its algorithms in that step, so it leaves out all scratch memory."
                    + " A run in which a step repeats the shapes of an earlier one gives a better answer.");
        }
        if (profile.stopped()) {
            notes.add("That step did not finish, so "
                    + (planner.isBlind()
                            ? "how much more it needed is unknown"
                            : "the rest is worked out from the model's shapes"
                                    + (profile.kind() == Kind.TRAIN && profile.step() == 1
                                            ? ", with "
                                                    + (profile.training()
                                                                    .optimizer()
                                                                    .isEmpty()
                                                            ? "Adam assumed"
                                                            : profile.training().optimizer())
                                                    + " as the optimizer"
                                            : ""))
                    + ". A run at the advised batch gives a better answer.");
        }
        notes.add("The advice leaves a margin of " + planner.margin() + "%"
                + (scratch > 0
                        ? ", and room for up to " + Sizes.format(scratch)
                                + " of scratch memory in which a backward sums the gradient of a bias"
                        : "")
                + ". It leaves out "
                + (!forAnotherDevice && profile.device().equals(DeviceMemory.CPU)
                        ? "the freed memory that malloc keeps."
                        : "the workspaces that cuDNN and other kernels may take at a larger batch"
                                + (forAnotherDevice
                                        ? ", and the CUDA context: take a few hundred MiB off the capacity for it."
                                        : ". The CUDA context is left out too, unless the driver has told its size.")));

        return notes;
    }
}
