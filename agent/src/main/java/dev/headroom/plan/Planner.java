package dev.headroom.plan;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Step;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds what fits a capacity, by replaying a run's profiled steps under other loads. */
public final class Planner {
    /** Training comes before serving, and that before validation. */
    static final List<Kind> KINDS = List.of(Kind.TRAIN, Kind.PREDICT, Kind.EVAL);
    /** Of the largest batch, in per cent. Kernels take scratch memory at large batches that a small one does not show. */
    private static final int MARGIN = 10;

    /** For a step that stopped halfway, one in which cuDNN searched, and one that ran on the CPU, whose kernels are others. */
    private static final int WIDE_MARGIN = 25;

    private static final long MAX_SIZE = 1L << 30;

    private final Profile typical;
    private final @Nullable Script first;
    private final Script steady;
    private final Map<Relief, List<Script>> relieved = new EnumMap<>(Relief.class);
    private final List<List<Long>> longest;
    private final Load asRun;
    private final Optional<Lengths> lengths;
    private final Profile.Workspaces workspaces;

    /** What had come onto the device between the step that is replayed and a failure. */
    private final long sinceProfile;

    /** {@code expandable} is whether the memory comes in pages, as with expandable segments or on the host. */
    public record Device(long capacity, boolean expandable) {
        Device plus(long bytes) {
            return new Device(capacity + bytes, expandable);
        }
    }

    private Planner(List<Profiles> runs, Profile typical, Refusal refusal) {
        Profiles profiles = runs.get(0);
        List<Profiles.OfKind> all =
                runs.stream().map(run -> run.of(typical.kind())).toList();
        Profiles.OfKind steps = all.get(0);
        this.typical = typical;
        steady = new Script(
                typical,
                Stream.concat(
                                Stream.ofNullable(steps.other),
                                all.stream().skip(1).flatMap(run -> Stream.ofNullable(run.typical)))
                        .toList(),
                refusal);
        Profile start = steps.first;
        first = start == null
                        || start.stopped()
                        || start.step() == typical.step()
                        || !start.device().equals(typical.device())
                ? null
                : new Script(start, List.of(), Refusal.NONE);
        boolean failedInIt =
                profiles.wholeOf(refusal.held().kind()) == typical.kind() && Step.rows(refusal.inputs()) > 0;
        List<List<Long>> ran =
                failedInIt ? refusal.inputs() : Step.rows(steps.largest) > 0 ? steps.largest : typical.inputs();
        longest = Stream.concat(all.stream().map(run -> run.longest), Stream.of(ran))
                .max(Comparator.comparingLong(Profiles::perRow))
                .orElse(ran);
        long atOnce = Math.max(profiles.threads(), failedInIt ? refusal.held().threads() : 1);
        asRun = new Load(Step.rows(ran), stretchOf(ran), typical.kind() == Kind.PREDICT ? atOnce : 1);
        lengths = Lengths.of(
                typical, all.stream().flatMap(run -> run.varyingAxes.stream()).collect(Collectors.toSet()));
        workspaces = profiles.workspaces(typical.device());
        long lasting = refusal.held().shares().stream()
                .filter(share -> !share.inStep()
                        && (share.purpose() == Purpose.PARAMETERS
                                || share.purpose().isBesideTheStep())
                        && (share.purpose() != Purpose.THREADS || typical.kind() != Kind.PREDICT))
                .mapToLong(Occupancy.Share::bytes)
                .sum();
        sinceProfile = Math.max(
                0,
                lasting
                        - steady.total(request -> request.part() == Part.CONCURRENT
                                || (request.from() == 0
                                        && (request.part() != Part.BATCH
                                                && request.part() != Part.GRADIENT
                                                && request.part() != Part.OPTIMIZER))));
    }

    /** {@code runs} are of the same model, and the first is the one that is replayed. */
    public static Optional<Planner> of(List<Profiles> runs, Refusal refusal) {
        return Stream.concat(Stream.of(runs.get(0).wholeOf(refusal.held().kind())), KINDS.stream())
                .flatMap(kind -> Stream.ofNullable(runs.get(0).of(kind).typical))
                .findFirst()
                .map(typical -> new Planner(runs, typical, refusal));
    }

    private double stretchOf(List<List<Long>> inputs) {
        return (double) Math.max(1, Profiles.perRow(inputs)) / Math.max(1, Profiles.perRow(typical.inputs()));
    }

    /** The step that failed, or else the one with the largest input. */
    public Load asRun() {
        return asRun;
    }

    public Optional<Lengths> lengths() {
        return lengths;
    }

    Script script() {
        return steady;
    }

    /** The step that the plan rests on. */
    public Profile profile() {
        return typical;
    }

    /** The inputs with the longest rows, which are what it plans for. */
    public List<List<Long>> longest() {
        return longest;
    }

    /** All of cuBLAS's that the run had. */
    public Profile.Workspaces workspaces() {
        return workspaces;
    }

    /** No other stream can use the rest of the segment that a stream's workspace lies in. */
    public long lostToStreams() {
        long each = workspaces.onStreams() / Math.max(1, workspaces.streams());
        return workspaces.streams() * (CachingAllocator.segmentFor(each) - each);
    }

    /** Whether it stopped in a forward of which it cannot be told how much was left, so that only an upper bound is known. */
    public boolean isBlind() {
        return typical.stopped()
                && typical.forwardDone() == 0
                && typical.stoppedIn() != Phase.BACKWARD
                && typical.stoppedIn() != Phase.UPDATE
                && typical.stoppedIn() != Phase.NONE;
    }

    /** Of a step that stopped in a module or in the application's own code, the rest is unknown. */
    public Offer.Promise promise() {
        return isBlind() || (typical.stopped() && typical.stoppedIn() == Phase.NONE)
                ? Offer.Promise.REQUEST
                : Offer.Promise.FITS;
    }

    public int margin() {
        return isBlind()
                ? 3 * WIDE_MARGIN
                : typical.stopped() || typical.searched() || typical.device().equals(DeviceMemory.CPU)
                        ? WIDE_MARGIN
                        : MARGIN;
    }

    /** Parameters, gradients and optimizer state. */
    public long model() {
        return steady.lastingInUse(Part.PARAMETER)
                + steady.lastingInUse(Part.GRADIENT)
                + steady.lastingInUse(Part.OPTIMIZER);
    }

    public String modelParts() {
        return typical.kind() != Kind.TRAIN
                ? "parameters"
                : steady.lastingInUse(Part.OPTIMIZER) > 0
                        ? "parameters, gradients and optimizer state"
                        : "parameters and gradients";
    }

    /** All that stays whatever the batch. */
    public long lasting() {
        return steady.lasting() + besides(asRun);
    }

    /** What the replay lacks. It gives each thread a copy of the workspaces that its first step makes. */
    private long besides(Load load) {
        long copied = (load.requests() - 1) * (first == null ? steady : first).newWorkspaces();
        return sinceProfile
                + Math.max(0, workspaces.bytes() - typical.workspaces().bytes() - copied);
    }

    /** The most that tensors would hold. */
    public long peak(Load load, boolean expandable) {
        Replay replay = new Replay(new CachingAllocator(Long.MAX_VALUE / 4, expandable), load, 0);
        return run(replay, load) ? replay.peak() + besides(load) : Long.MAX_VALUE;
    }

    /** The most that the gradient of a bias may add to {@link #peak}. {@link #fits} leaves room for it. */
    public long scratch(Load load) {
        return largestScratch(load, BiasScratch.MULTIPROCESSORS.get(0), scratch -> scratch.seen() == 0);
    }

    private long largestScratch(Load load, int multiprocessors, Predicate<BiasScratch> counted) {
        return steady.scratches()
                .filter(counted)
                .mapToLong(scratch -> scratch.on(multiprocessors, load.batch() * load.stretch() / steady.batch()))
                .max()
                .orElse(0);
    }

    public boolean fits(Load load, Device device) {
        long room = device.capacity - besides(load) - lostToStreams();
        Set<Long> tried = new HashSet<>();
        return BiasScratch.MULTIPROCESSORS.stream()
                .filter(card -> tried.add(largestScratch(load, card, scratch -> true)))
                .allMatch(card -> run(new Replay(new CachingAllocator(room, device.expandable), load, card), load));
    }

    private boolean run(Replay replay, Load load) {
        List<Script> scripts = relieved.computeIfAbsent(
                load.relief(),
                relief -> Stream.of(first, steady)
                        .filter(Objects::nonNull)
                        .map(script -> relief.applyTo(script, typical.kind()))
                        .toList());
        Script later = scripts.get(scripts.size() - 1);
        return (scripts.size() == 1 || replay.run(scripts.get(0), Math.min(1, load.stretch())))
                && replay.run(later, load.stretch())
                && replay.run(later, load.stretch());
    }

    /** The least capacity that fits, to a MiB. */
    public long needs(Load load, boolean expandable) {
        long peak = Math.min(Long.MAX_VALUE / 8, peak(load, expandable)) / MIB;
        return MIB * (peak + 1 + largest(more -> !fits(load, new Device((peak + more) * MIB, expandable))));
    }

    /** The run's own load, with one size changed. A batch and a number of requests are for the longest inputs. */
    public Load at(Vary vary, long size) {
        Load longestSeen = new Load(asRun.batch(), stretchOf(longest), asRun.requests());
        return switch (vary) {
            case BATCH -> longestSeen.withBatch(size);
            case REQUESTS -> new Load(asRun.batch(), longestSeen.stretch(), size);
            case LENGTH ->
                lengths.orElseThrow().axis() == 0
                        ? longestSeen.withBatch(size)
                        : new Load(
                                asRun.batch(),
                                (double) size / lengths.orElseThrow().profiled(),
                                asRun.requests());
        };
    }

    /** What that size was in the run. */
    public long sizeOf(Vary vary) {
        return switch (vary) {
            case BATCH -> asRun.batch();
            case REQUESTS -> asRun.requests();
            case LENGTH ->
                lengths.orElseThrow().axis() == 0
                        ? asRun.batch()
                        : Math.round(asRun.stretch() * lengths.orElseThrow().profiled());
        };
    }

    /** 0 if not even 1 fits. */
    public long largest(LongFunction<Load> loads, Device device) {
        return largest(size -> fits(loads.apply(size), device));
    }

    static long largest(LongPredicate holds) {
        long holding = 0;
        long failing = 1;
        while (failing < MAX_SIZE && holds.test(failing)) {
            holding = failing;
            failing *= 4;
        }
        while (failing - holding > 1) {
            long middle = (holding + failing) / 2;
            if (holds.test(middle)) {
                holding = middle;
            } else {
                failing = middle;
            }
        }
        return holding;
    }

    /** Less the margin, and a multiple of 8 where that costs little. Fragmentation can fail a size below one that fits. */
    public long advised(LongFunction<Load> loads, long largest, Device device) {
        long size = Math.max(Math.min(1, largest), largest * (100 - margin()) / 100);
        long step = size >= 256 ? 8 : 1;
        size -= size % step;
        for (int tries = 0; tries < MARGIN && size > step && !fits(loads.apply(size), device); tries++) {
            size -= Math.max(step, size / 100 / step * step);
        }
        return size;
    }
}
