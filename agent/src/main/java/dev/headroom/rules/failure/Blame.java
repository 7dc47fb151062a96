package dev.headroom.rules.failure;

import dev.headroom.plan.HeldOffers;
import dev.headroom.plan.Offer;
import dev.headroom.plan.Planner;
import dev.headroom.plan.Profiles;
import dev.headroom.plan.Refusal;
import dev.headroom.plan.StepOffers;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Occupancy.Share;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Reads the cause of a refused tensor, and the remedies, from what the device held.
 *
 * @param lines those that made the memory which is to blame
 * @param needs the capacity that would have been enough, or 0 if the rest of the work is unknown
 */
record Blame(Diagnosis diagnosis, List<String> lines, long needs, List<Remedy> remedies) {
    private static final int REMEDIES_IN_A_FIX = 3;

    Blame(Diagnosis diagnosis, List<String> lines) {
        this(diagnosis, lines, 0, List.of());
    }

    /**
     * What the failure's figures say by themselves.
     *
     * @param lost the bytes that they blame, where that is fragmentation or another process
     * @param shortfall how much more the device would have needed for the request
     */
    record Figures(Diagnosis diagnosis, long lost, long shortfall, Planner.Device device, long hostRoom) {
        boolean is(String cause) {
            return diagnosis.cause().equals(cause);
        }

        Optional<Offer> offer(Optional<Planner> plan) {
            boolean isStranded = is(Diagnosis.FRAGMENTATION);
            if (!isStranded && !is(Diagnosis.OUTSIDE)) {
                return Optional.empty();
            }
            Planner.Device mended =
                    new Planner.Device(device.capacity() + (isStranded ? 0 : lost), isStranded || device.expandable());
            boolean fits =
                    plan.map(planner -> planner.fits(planner.asRun(), mended)).orElse(true);
            return Optional.of(new Offer(diagnosis.cause(), Purpose.OTHER, true, diagnosis.fix(), lost, fits));
        }
    }

    static Blame of(Refusal refusal, Figures figures, Profiles profiles, Run run) {
        Occupancy held = refusal.held().with(Share.of(refusal.held().wanted(), refusal.bytes(), refusal.line(), true));
        // A replay that would have fitted lacks whatever went wrong this time.
        Optional<Planner> plan = Planner.of(List.of(profiles), refusal)
                .filter(planner -> planner.profile().kind() == profiles.wholeOf(held.kind())
                        && planner.profile().device().equals(held.name())
                        && !planner.fits(planner.asRun(), figures.device));
        List<Offer> offers = new ArrayList<>(
                plan.map(planner -> StepOffers.of(planner, figures.device, refusal.held(), run, figures.hostRoom))
                        .orElseGet(() -> withoutReplay(refusal, held, figures.shortfall, run)));
        // With no backward to keep results for, a cure makes room again at each refusal.
        offers.replaceAll(offer -> offer.isCure() && held.kind() == Kind.PREDICT && offer.saves() >= figures.shortfall
                ? offer.asEnough()
                : offer);
        Purpose purpose = largest(held, offers);
        offers.removeIf(offer -> !isToThePoint(offer, purpose, held));
        Optional<Offer> byFigures = figures.offer(plan);
        byFigures.ifPresent(offers::add);
        // What the allocator strands is no cause where the step would not fit without it either.
        boolean areFiguresRight = !figures.is(Diagnosis.WORKING_SET)
                && !(figures.is(Diagnosis.FRAGMENTATION)
                        && byFigures.filter(Offer::fits).isEmpty())
                && !(purpose.isBesideTheStep() && purpose != Purpose.KEPT && held.bytes(purpose) > figures.lost);
        List<Remedy> remedies = Offer.rank(offers, plan.map(Planner::promise).orElse(Offer.Promise.REQUEST));
        long needs = plan.map(planner -> planner.needs(planner.asRun(), figures.device.expandable()))
                .orElse(0L);
        if (areFiguresRight) {
            return new Blame(figures.diagnosis, List.of(), needs, remedies);
        }
        return new Blame(
                new Diagnosis(
                        causeOf(purpose),
                        reasonOf(purpose, refusal, held, figures.device.capacity()),
                        fixOf(remedies, needs, figures)),
                purpose.isBesideTheStep() || purpose == Purpose.TEMPORARIES ? held.lines(purpose) : List.of(),
                needs,
                remedies);
    }

    /**
     * Any request would fit if it were smaller, so its line is worth changing only where that is the cause. And a loop that
     * piles up garbage would have gone on for an unknown time, at any size.
     */
    private static boolean isToThePoint(Offer offer, Purpose cause, Occupancy held) {
        if (offer.name().equals("temporaries")) {
            return cause == Purpose.TEMPORARIES
                    || (cause == Purpose.ACTIVATIONS
                            && !held.lines(Purpose.TEMPORARIES).isEmpty());
        }
        return offer.purpose().isBesideTheStep()
                || cause != Purpose.GARBAGE
                || !held.of(cause).get(0).inStep();
    }

    /** Only this request is known, so a remedy is enough if it makes room for that. */
    private static List<Offer> withoutReplay(Refusal refusal, Occupancy held, long shortfall, Run run) {
        List<Offer> offers =
                new ArrayList<>(HeldOffers.of(refusal.held(), run, Long.MAX_VALUE, bytes -> bytes >= shortfall));
        if (held.threads() > 1) {
            long each = Math.max(1, held.bytes(Purpose.THREADS) / (held.threads() - 1));
            long fewer = Math.min(held.threads() - 1, (shortfall + each - 1) / each);
            offers.add(new Offer(
                    "requests",
                    Purpose.THREADS,
                    true,
                    StepOffers.limitRequests(held.threads() - fewer),
                    fewer * each,
                    fewer * each >= shortfall));
        }
        long batch = held.kind() == Kind.TICK ? 0 : Step.rows(refusal.inputs());
        long half = held.bytes(Purpose.INPUTS, Purpose.ACTIVATIONS) / 2;
        if (batch > 1) {
            offers.add(new Offer(
                    "batch",
                    Purpose.ACTIVATIONS,
                    true,
                    StepOffers.useBatch(batch, batch / 2, held.kind() == Kind.TRAIN),
                    half,
                    half >= shortfall));
        }
        held.of(Purpose.TEMPORARIES).stream()
                .limit(1)
                .forEach(most -> offers.add(new Offer(
                        "temporaries",
                        Purpose.TEMPORARIES,
                        false,
                        StepOffers.inPieces(most.line()),
                        most.bytes(),
                        most.bytes() >= shortfall)));
        offers.removeIf(offer -> offer.saves() <= held.total() / 100);
        return offers;
    }

    /** The largest that a remedy is enough for. The model itself is to blame only where there is none. */
    private static Purpose largest(Occupancy held, List<Offer> offers) {
        Comparator<Purpose> bySize = Comparator.comparingLong(purpose -> held.bytes(groupOf(purpose)));
        return offers.stream()
                .filter(offer -> offer.fits() && !offer.purpose().isOfTheModel())
                .map(Offer::purpose)
                .max(bySize)
                .orElseGet(() -> Collections.max(List.of(Purpose.values()), bySize));
    }

    private static Purpose[] groupOf(Purpose purpose) {
        return switch (purpose) {
            case INPUTS, ACTIVATIONS -> new Purpose[] {Purpose.INPUTS, Purpose.ACTIVATIONS};
            case PARAMETERS, GRADIENTS, OPTIMIZER ->
                new Purpose[] {Purpose.PARAMETERS, Purpose.GRADIENTS, Purpose.OPTIMIZER};
            default -> new Purpose[] {purpose};
        };
    }

    private static String causeOf(Purpose purpose) {
        return switch (purpose) {
            case GARBAGE -> "garbage";
            case KEPT -> "kept-arrays";
            case GRAPHS -> "kept-graphs";
            case MODELS -> "other-models";
            case THREADS -> "concurrency";
            case ARRAYS, OTHER -> Diagnosis.UNKNOWN_CAUSE;
            default -> Diagnosis.WORKING_SET;
        };
    }

    private static String reasonOf(Purpose purpose, Refusal refusal, Occupancy held, long capacity) {
        long bytes = held.bytes(groupOf(purpose));
        String size = Sizes.format(bytes);
        String what =
                switch (purpose) {
                    case GARBAGE ->
                        size + " is in arrays" + HeldOffers.from(held, purpose)
                                + " that are still open, though the program can no longer reach them";
                    case KEPT ->
                        size + " is in arrays" + HeldOffers.from(held, purpose) + " that " + HeldOffers.keeper(held)
                                + " keeps";
                    case ARRAYS ->
                        size + " is in arrays" + HeldOffers.from(held, purpose)
                                + ", and whether the program still uses them is unknown";
                    case GRAPHS -> size + " is in the autograd graphs of earlier forwards";
                    case MODELS -> HeldOffers.models(held) + " is still open and not in use here, which takes " + size;
                    case THREADS ->
                        Text.count(held.threads(), held.kind() == Kind.TRAIN ? "step" : "request")
                                + " were in flight at once, and the others held " + size;
                    case PREFETCHED -> size + " is in batches that the data loader has prefetched";
                    case INPUTS, ACTIVATIONS -> "this step's inputs and activations take " + size;
                    case TEMPORARIES ->
                        "the arrays" + HeldOffers.from(held, purpose) + ", made outside the model's blocks, take "
                                + size;
                    case PARAMETERS, GRADIENTS, OPTIMIZER ->
                        (held.bytes(Purpose.OPTIMIZER) > 0
                                        ? "parameters, gradients and optimizer state"
                                        : held.bytes(Purpose.GRADIENTS) > 0 ? "parameters and gradients" : "parameters")
                                + " take " + size;
                    case OTHER -> size + " is in no array, as what a TorchScript module or an IValue keeps";
                };
        return what + (bytes > refusal.held().bytes(groupOf(purpose)) ? " with this request" : "") + "; "
                + Sizes.format(refusal.held().total()) + " was allocated, of the " + Sizes.format(capacity)
                + " that tensors can have"
                + (refusal.held().total() + refusal.bytes() <= capacity
                                && !held.name().equals(DeviceMemory.CPU)
                        ? ", and the rest was in pieces too small for it"
                        : "");
    }

    private static String fixOf(List<Remedy> remedies, long needs, Figures figures) {
        // One cure is enough to try, and the first of these costs least.
        Optional<Remedy> cure = Stream.of(Cure.ACTIVATIONS, Cure.OFFLOAD, Cure.LEAKS)
                .flatMap(each -> remedies.stream()
                        .filter(remedy -> remedy.fits() && remedy.name().equals("cure=" + each)))
                .findFirst();
        String enough = remedies.stream()
                .filter(remedy ->
                        remedy.fits() && (!remedy.name().startsWith("cure=") || cure.equals(Optional.of(remedy))))
                .limit(REMEDIES_IN_A_FIX)
                .map(Remedy::text)
                .collect(Collectors.joining(". Or "));
        return !enough.isEmpty()
                ? enough
                : "no one change is enough: the job needs a device with "
                        + (needs > 0
                                ? Sizes.format(needs)
                                : "at least " + Sizes.format(figures.device.capacity() + figures.shortfall))
                        + " for tensors" + (remedies.isEmpty() ? "" : ", or several of the remedies that report lists");
    }
}
