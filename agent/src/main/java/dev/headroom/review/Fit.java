package dev.headroom.review;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.plan.CureOffers;
import dev.headroom.plan.Load;
import dev.headroom.plan.Offer;
import dev.headroom.plan.Peak;
import dev.headroom.plan.Planner;
import dev.headroom.plan.Profiles;
import dev.headroom.plan.Relief;
import dev.headroom.plan.StepOffers;
import dev.headroom.plan.Vary;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Sparse;
import dev.headroom.trace.Step;
import dev.headroom.trace.Tally;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.LongFunction;
import java.util.stream.Stream;

/**
 * The planner's answer for a run.
 *
 * @param capacity what the batches are for, or 0 if none is known
 * @param estimate whether the run was on the CPU and the answer is for a GPU
 * @param vary what {@code largest} and {@code advised} are sizes of
 * @param needs the capacity that the run as it was needs
 * @param withActivations the advised size under cure=activations, or 0 if that is on already or cannot run
 * @param withOffload likewise under cure=all, for training
 * @param margin how far the advised size lies below the largest, in per cent
 * @param batch the batch that was asked about, or 0
 * @param peak what tensors would hold at that batch
 * @param scratch the most that the gradient of a bias may add to that peak
 * @param notes what the answer rests on and what it leaves out
 */
public record Fit(
        String device,
        long capacity,
        boolean estimate,
        long profiledBatch,
        Vary vary,
        long largest,
        long advised,
        @Sparse long withActivations,
        @Sparse long withOffload,
        long margin,
        @Sparse long batch,
        @Sparse long peak,
        @Sparse long scratch,
        @Sparse boolean fits,
        long needs,
        List<Remedy> remedies,
        List<String> answer,
        List<String> notes) {

    /** cuBLAS takes one for the forward's thread and one for autograd's, of up to this size. */
    private static final long WORKSPACES = 2 * 32 * MIB;

    /**
     * {@code capacity} is a GPU's, or 0 for the run's own device. {@code batch} may be 0.
     *
     * @throws IllegalArgumentException with one line on how to get an answer
     */
    public static Fit of(List<Review> runs, long capacity, long batch, String varied) {
        Vary wanted = Vary.named(varied);
        List<Review> bestFirst = runs.stream()
                .sorted(Comparator.comparing(run -> run.profiles, Profiles.BEST_FIRST))
                .toList();
        Review review = bestFirst.get(0);
        Planner planner = Planner.of(
                        bestFirst.stream().map(run -> run.profiles).toList(),
                        otherCause(review).isPresent() ? review.refusal().withoutAccount() : review.refusal())
                .orElseThrow(() -> new IllegalArgumentException(
                        review.file + " does not have the allocations of a step with a batch: " + howToGetOne(review)));
        return of(review, planner, choose(wanted, planner), capacity, batch, capacity == 0 && runs.size() == 1);
    }

    private static Fit of(Review review, Planner planner, Vary vary, long capacity, long batch, boolean asItRan) {
        Profile profile = planner.profile();
        boolean onCpu = profile.device().equals(DeviceMemory.CPU);
        boolean estimate = onCpu && capacity > 0;
        long own = capacity > 0 ? capacity : onCpu ? roomOnHost(review) : roomOn(review, profile.device());
        if (own <= 0) {
            throw new IllegalArgumentException(review.file + " does not tell how large its device is; give --capacity");
        }
        Planner.Device device = new Planner.Device(
                own - (estimate ? WORKSPACES : 0),
                (onCpu && !estimate) || review.run.configuration().hasExpandableSegments());
        LongFunction<Load> loads = size -> batch > 0 && vary != Vary.BATCH && !profile.unbatched()
                ? planner.at(vary, size).withBatch(batch)
                : planner.at(vary, size);
        long largest = planner.largest(loads, device);
        long advised = planner.advised(loads, largest, device);
        String place = (capacity > 0
                ? "a GPU of " + Sizes.format(capacity)
                : (onCpu ? "this host" : profile.device()) + ", which has " + Sizes.format(own) + " for tensors");
        List<String> answer = new ArrayList<>(List.of((estimate ? "An estimate from a run on the CPU. " : "")
                + (largest == 0
                        ? nothingFits(planner, vary, loads.apply(1), place, own)
                        : advice(planner, vary, advised, largest, place))));
        if (vary == Vary.LENGTH) {
            answer.add(whatTheLengthIs(planner, loads.apply(1).batch()));
        }
        Load asked = planner.at(Vary.BATCH, Math.max(1, batch));
        long peak = batch == 0 ? 0 : planner.peak(asked, device.expandable());
        long scratch = batch == 0 ? 0 : planner.scratch(asked);
        boolean fits = batch > 0 && planner.fits(asked, device);
        if (batch > 0 && vary == Vary.BATCH) {
            answer.add(atBatch(batch, peak, scratch, fits, advised));
            if (!fits && advised > 0 && advised < batch) {
                answer.add("Fix: " + StepOffers.useBatch(batch, advised, profile.kind() == Kind.TRAIN) + ".");
            }
        }
        CureOffers cures =
                new CureOffers(planner, device, review.run, review.tally.host().roomOrUnlimited());
        long withActivations = cures.advised(Relief.ACTIVATIONS, loads);
        long withOffload = cures.advised(Relief.OFFLOAD, loads);
        FitNotes.ofCures(nameOf(vary), advised, withActivations, withOffload).ifPresent(answer::add);
        long needs = planner.needs(planner.asRun(), device.expandable()) + own - device.capacity();
        answer.add("As it ran, the job needs " + (planner.isBlind() ? "at least " : "") + Sizes.format(needs)
                + " for tensors.");
        return new Fit(
                profile.device(),
                own,
                estimate,
                profile.batch(),
                vary,
                largest,
                advised,
                withActivations,
                withOffload,
                planner.margin(),
                batch,
                peak,
                scratch,
                fits,
                needs,
                remedies(review, planner, device, asItRan),
                answer,
                notes(review, planner, planner.scratch(loads.apply(Math.max(1, advised))), capacity > 0));
    }

    private static String advice(Planner planner, Vary vary, long advised, long largest, String place) {
        return "The advised " + nameOf(vary) + " is " + advised + " for " + place + ". The largest that should fit is "
                + (planner.isBlind() ? "at most " : "") + largest + ".";
    }

    private static String whatTheLengthIs(Planner planner, long batch) {
        return planner.profile().unbatched()
                ? "Each request is one item, so there is no batch. The length is the first dimension of its input, as tokens are."
                : "The length is axis " + planner.lengths().orElseThrow().axis() + " of the input, at a batch of "
                        + batch + ".";
    }

    private static List<String> notes(Review review, Planner planner, long scratch, boolean forAnotherDevice) {
        return Stream.concat(
                        otherCause(review)
                                .map(cause -> "The run has a " + cause.rule()
                                        + " warning, which no batch cures. This plan is for a run without it.")
                                .stream(),
                        FitNotes.of(planner, scratch, forAnotherDevice).stream())
                .toList();
    }

    private static Vary choose(Vary wanted, Planner planner) {
        Profile profile = planner.profile();
        if (wanted == Vary.LENGTH && planner.lengths().isEmpty()) {
            throw new IllegalArgumentException(
                    "--vary length: no one axis of the input " + Step.describe(profile.inputs())
                            + " is known to be a length; give two traces whose inputs differ in it");
        }
        if (wanted == Vary.REQUESTS && profile.kind() != Kind.PREDICT) {
            throw new IllegalArgumentException("--vary requests: the plan is for " + profile.kind()
                    + " steps, and not for a Predictor's requests");
        }
        return wanted == Vary.BATCH && profile.unbatched() ? Vary.LENGTH : wanted;
    }

    private static String nameOf(Vary vary) {
        return vary == Vary.REQUESTS ? "number of requests at once" : vary.toString();
    }

    /** A failure has one list, wherever it is read. */
    private static List<Remedy> remedies(Review review, Planner planner, Planner.Device device, boolean asItRan) {
        List<Remedy> ofFailure = review.latestFailure().map(Finding::remedies).orElse(List.of());
        if (asItRan && !ofFailure.isEmpty()) {
            return ofFailure;
        }
        Occupancy atFailure = review.refusal().held();
        Occupancy held =
                atFailure.shares().isEmpty() ? Peak.of(planner.profile()).asOccupancy() : atFailure;
        return Offer.rank(
                StepOffers.of(
                        planner, device, held, review.run, review.tally.host().roomOrUnlimited()),
                planner.fits(planner.asRun(), device) ? Offer.Promise.NONE : planner.promise());
    }

    private static String atBatch(long batch, long peak, long scratch, boolean fits, long advised) {
        return "At a batch of " + batch + ", tensors would peak at " + Sizes.format(peak) + ", which "
                + (!fits ? "does not fit" : batch > advised ? "fits only within the margin" : "fits") + "."
                + (scratch > 0 ? " The backward may add up to " + Sizes.format(scratch) + " of scratch memory." : "");
    }

    /** For the report, where having no answer is no error, and one must not distract from another cause. */
    static Optional<Fit> ofGpu(Review review) {
        boolean mayBeTheBatch = review.latestFailure()
                .map(failure -> failure.remedies().stream()
                        .anyMatch(remedy -> remedy.name().equals("batch") && remedy.fits()))
                .orElse(true);
        if (!mayBeTheBatch || otherCause(review).isPresent()) {
            return Optional.empty();
        }
        try {
            return Optional.of(of(List.of(review), 0, 0, Vary.BATCH.toString()))
                    .filter(fit -> !fit.device.equals(DeviceMemory.CPU));
        } catch (IllegalArgumentException noAnswer) {
            return Optional.empty();
        }
    }

    private static Optional<Finding> otherCause(Review review) {
        return review.warnings().stream()
                .filter(warning -> List.of(RuleNames.LEAK, RuleNames.GRAD_IN_VALIDATION, RuleNames.FRAGMENTATION)
                        .contains(warning.rule()))
                .findFirst();
    }

    private static String howToGetOne(Review review) {
        if (review.run.estimated() || review.run.configuration().usesMallocAsync()) {
            return "that needs exact figures from libtorch's own allocator, which this run lacked";
        }
        if (review.tally.cured().stream().anyMatch(cured -> cured.cure().equals(Cure.OFFLOAD.toString()))) {
            return "cure=offload moved tensors in its steps, which hides what they need; give the trace of a run with cure=activations alone";
        }
        return "run the program with this version of the agent, for two steps whose forward takes arrays, at a batch that fits, and without a dataset of very many open arrays";
    }

    private static long roomOn(Review review, String name) {
        return Stream.concat(review.tally.devices().stream(), review.last.devicesAtFailure.stream())
                .filter(device -> device.name().equals(name))
                .mapToLong(device -> device.capacity() - device.outside())
                .max()
                .orElse(0);
    }

    private static long roomOnHost(Review review) {
        long tensors = review.tally.peaks().stream()
                .filter(peak -> peak.device().equals(DeviceMemory.CPU))
                .mapToLong(Tally.Peak::allocated)
                .sum();
        HostMemory host = review.tally.host();
        return host.limit() - Math.max(0, host.others()) - Math.max(0, review.tally.hostNeed() - tensors);
    }

    private static String nothingFits(Planner planner, Vary vary, Load least, String place, long capacity) {
        return "No " + nameOf(vary) + " fits on " + place + ": "
                + (planner.model() >= capacity / 100 * 95
                        ? planner.modelParts() + " alone take " + Sizes.format(planner.model())
                        : "even at 1 it needs " + Sizes.format(planner.needs(least, false)) + ", of which "
                                + Sizes.format(planner.model()) + " is " + planner.modelParts())
                + ".";
    }

    public void print(PrintWriter out) {
        answer.forEach(line -> out.println(Text.oneLine(line)));
        if (!remedies.isEmpty()) {
            out.printf("%nRemedies, the best first%n");
            remedies.forEach(remedy -> out.println("  - " + Text.oneLine(remedy.text())));
            out.println("  " + FitNotes.NOT_IN_DJL);
        }
        out.println();
        notes.forEach(line -> out.println(Text.oneLine(line)));
    }
}
