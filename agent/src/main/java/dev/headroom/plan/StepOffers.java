package dev.headroom.plan;

import dev.headroom.support.Text;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Run;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** The remedies that change the step itself. Each is priced by a replay. */
public final class StepOffers {
    private final Planner planner;
    private final Planner.Device device;
    private final Load asRun;
    private final long peak;
    private final boolean fitsAsRun;
    private final List<Offer> offers = new ArrayList<>();

    private StepOffers(Planner planner, Planner.Device device) {
        this.planner = planner;
        this.device = device;
        asRun = planner.asRun();
        peak = planner.peak(asRun, device.expandable());
        fitsAsRun = planner.fits(asRun, device);
    }

    /** With those for what the device {@code held} beside the step. What would save next to nothing is left out. */
    public static List<Offer> of(Planner planner, Planner.Device device, Occupancy held, Run run, long hostRoom) {
        StepOffers all = new StepOffers(planner, device);
        all.offers.addAll(new CureOffers(planner, device, run, hostRoom).offers());
        all.offers.addAll(
                HeldOffers.of(held, run, all.spare(), bytes -> planner.fits(planner.asRun(), device.plus(bytes))));
        all.addRequests();
        all.addBatch();
        all.addLength();
        all.addTemporaries();
        all.addOptimizer();
        all.addFreezing();
        return all.offers.stream()
                .filter(offer -> offer.saves() > all.peak / 100)
                .toList();
    }

    /** A backward lets go of much more, but the next forward has to fit as well. Unknown until a forward has ended. */
    private long spare() {
        Profile profile = planner.profile();
        long spare = profile.pieces().stream()
                .filter(Profile.Piece::spare)
                .mapToLong(Profile.Piece::total)
                .sum();
        return spare == 0 || (profile.stopped() && profile.stoppedIn() == Phase.FORWARD)
                ? Long.MAX_VALUE
                : Math.round(spare * asRun.stretch() * asRun.batch() / profile.batch());
    }

    private Offer price(String name, Purpose purpose, boolean keepsResults, String action, Load load) {
        return new Offer(
                name,
                purpose,
                keepsResults,
                action,
                peak - planner.peak(load, device.expandable()),
                planner.fits(load, device));
    }

    /** The advised one, or half where the run fits as it is. Empty if it cannot be made smaller. */
    private OptionalLong smaller(Vary vary) {
        long now = planner.sizeOf(vary);
        if (now <= 1) {
            return OptionalLong.empty();
        }
        if (fitsAsRun) {
            return OptionalLong.of(now / 2);
        }
        LongFunction<Load> loads = size -> planner.at(vary, size);
        return OptionalLong.of(Math.max(
                1, Math.min(now - 1, planner.advised(loads, planner.largest(loads, device), device))));
    }

    private void addRequests() {
        smaller(Vary.REQUESTS)
                .ifPresent(count -> offers.add(price(
                        "requests", Purpose.THREADS, true, limitRequests(count), planner.at(Vary.REQUESTS, count))));
    }

    public static String limitRequests(long count) {
        return "run at most " + Text.count(count, "request") + " at once, as with Executors.newFixedThreadPool(" + count
                + "), or a Semaphore that each holds until its arrays are closed";
    }

    private void addBatch() {
        if (!planner.profile().unbatched()) {
            boolean trains = planner.profile().kind() == Kind.TRAIN;
            smaller(Vary.BATCH).ifPresent(batch -> {
                Load load = planner.at(Vary.BATCH, batch);
                String action = planner.fits(load, device)
                        ? useBatch(asRun.batch(), batch, trains)
                        : "cut the batch to " + batch;
                offers.add(price("batch", Purpose.ACTIVATIONS, true, action, load));
            });
        }
    }

    public static String useBatch(long batch, long advised, boolean trains) {
        String smaller = "use a batch of at most " + advised + " in place of " + batch;
        if (!trains) {
            return smaller;
        }
        long fewest = (batch + advised - 1) / advised;
        long parts = LongStream.range(fewest, 2 * fewest)
                .filter(count -> batch % count == 0)
                .findFirst()
                .orElse(fewest);
        return smaller + "; to keep the effective batch, run " + parts + " backwards on batches of "
                + (batch + parts - 1) / parts + " before each trainer.step(), with each loss divided by " + parts
                + ", and close each batch before the next";
    }

    private void addLength() {
        planner.lengths()
                .ifPresent(lengths -> smaller(Vary.LENGTH)
                        .ifPresent(length -> offers.add(price(
                                "length",
                                Purpose.ACTIVATIONS,
                                false,
                                "truncate axis " + lengths.axis() + " of the input to " + length + " in place of "
                                        + planner.sizeOf(Vary.LENGTH) + ", as with get(\""
                                        + ":, ".repeat(lengths.axis()) + ":" + length
                                        + "\") or a tokenizer's optMaxLength",
                                planner.at(Vary.LENGTH, length)))));
    }

    /** Of the application's own line that makes most outside the model's blocks. */
    private void addTemporaries() {
        planner.script().requests().stream()
                .filter(StepOffers::isOwnTemporary)
                .collect(Collectors.groupingBy(
                        request -> request.place().line(), TreeMap::new, Collectors.summingLong(Script.Request::total)))
                .entrySet()
                .stream()
                .max(Map.Entry.comparingByValue())
                .map(Map.Entry::getKey)
                .ifPresent(line -> offers.add(price(
                        "temporaries",
                        Purpose.TEMPORARIES,
                        false,
                        inPieces(line),
                        asRun.without(request -> isOwnTemporary(request)
                                && request.place().line().equals(line)))));
    }

    private static boolean isOwnTemporary(Script.Request request) {
        return request.part() == Part.TEMPORARY
                && request.place().phase() == Phase.NONE
                && !request.place().line().isEmpty();
    }

    public static String inPieces(String line) {
        return "compute what " + (line.isEmpty() ? "the failing line" : line)
                + " makes in small pieces, and close each piece before the next";
    }

    private void addOptimizer() {
        offers.add(price(
                "optimizer",
                Purpose.OPTIMIZER,
                false,
                "train with Optimizer.sgd() and no momentum, which keeps no state",
                asRun.without(request ->
                        request.part() == Part.OPTIMIZER || request.place().phase() == Phase.UPDATE)));
    }

    /** The fewest of the model's first children that are enough. The last with parameters must go on learning. */
    private void addFreezing() {
        List<Profile.Weights> all = planner.profile().training().weights();
        List<Profile.Weights> learning =
                all.stream().filter(block -> block.trainable() > 0).toList();
        if (learning.size() < 2
                || !all.stream()
                        .allMatch(block -> parentOf(block).equals(parentOf(all.get(0)))
                                && block.block().contains("/"))) {
            return;
        }
        IntFunction<Offer> freezing = count -> freeze(all.subList(0, 1 + all.indexOf(learning.get(count - 1))));
        int most = learning.size() - 1;
        int tooFew = 0;
        int enough = fitsAsRun ? Math.max(1, most / 2) : most;
        while (enough - tooFew > 1 && !fitsAsRun) {
            int middle = (tooFew + enough) / 2;
            if (freezing.apply(middle).fits()) {
                enough = middle;
            } else {
                tooFew = middle;
            }
        }
        offers.add(freezing.apply(enough));
    }

    private static String parentOf(Profile.Weights child) {
        return child.block().substring(0, child.block().indexOf('/') + 1);
    }

    /** Frozen first layers have no gradients and no state, and autograd saves nothing for them. Their arrays stay open. */
    private Offer freeze(List<Profile.Weights> blocks) {
        Script script = planner.script();
        double copies =
                1 + (double) script.lastingInUse(Part.OPTIMIZER) / Math.max(1, script.lastingInUse(Part.GRADIENT));
        long state = Math.round(
                copies * blocks.stream().mapToLong(Profile.Weights::trainable).sum());
        Set<String> paths = blocks.stream().map(Profile.Weights::block).collect(Collectors.toSet());
        Load load = asRun.without(request -> request.part() == Part.ACTIVATION
                && !request.isArray()
                && paths.contains(request.place().block().replaceFirst("^([^/]*/[^/]*)/.*", "$1")));
        String first = blocks.get(0).block().substring(parentOf(blocks.get(0)).length());
        String last = blocks.get(blocks.size() - 1)
                .block()
                .substring(parentOf(blocks.get(0)).length());
        return new Offer(
                "freeze",
                Purpose.GRADIENTS,
                false,
                "freeze " + (blocks.size() == 1 ? "the block " + first : "the blocks from " + first + " to " + last)
                        + ", after initialising: model.getBlock().getChildren().values().subList(0, "
                        + blocks.size()
                        + ").forEach(block -> block.freezeParameters(true))",
                state + peak - planner.peak(load, device.expandable()),
                planner.fits(load, device.plus(state)));
    }
}
