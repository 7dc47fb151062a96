package dev.headroom.plan;

import dev.headroom.support.Sizes;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Profile.Piece;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Step;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What the highest point of a profiled step is made of, or with a {@code step} of 0 the moment of a failure. The shares add up to {@code bytes}.
 *
 * @param spare the arrays on the batch's manager that nothing needed any more, which PyTorch would have freed
 */
public record Peak(
        String device,
        long bytes,
        Kind kind,
        long step,
        Phase phase,
        List<List<Long>> inputs,
        long spare,
        List<Share> shares) {
    /** In the place of a child's name. */
    private static final String OWN = "its own operations";

    /** The part is a {@link Purpose}'s label. The block, which may be a model or a field, and the line are "" where there is none. */
    public record Share(String part, String block, String line, String layer, long bytes) {}

    public static Peak of(Profile profile) {
        long moment = highestMoment(profile);
        Phase phase = profile.pieces().stream()
                .filter(piece -> piece.from() == moment)
                .findFirst()
                .map(piece -> profile.placeOf(piece).phase())
                .orElse(Phase.NONE);
        List<Piece> alive = profile.pieces().stream()
                .filter(piece -> piece.isAliveAt(moment))
                .toList();
        Map<List<String>, Long> totals = new HashMap<>();
        long counted = 0;
        for (Piece piece : alive) {
            if (piece.part() != Part.OTHER && !isWorkspace(profile, piece)) {
                totals.merge(keyOf(piece, profile.placeOf(piece)), piece.total(), Long::sum);
                counted += piece.total();
            }
        }
        long bytes = Math.max(counted, profile.peak());
        totals.put(key(Purpose.OTHER, "", ""), bytes - counted);
        List<Share> shares = totals.entrySet().stream()
                .filter(total -> total.getValue() > 0)
                .map(total -> new Share(
                        total.getKey().get(0),
                        total.getKey().get(1),
                        total.getKey().get(2),
                        total.getKey().get(3),
                        total.getValue()))
                .sorted(Comparator.comparingLong(Share::bytes)
                        .reversed()
                        .thenComparing(Share::block)
                        .thenComparing(Share::part))
                .toList();
        return new Peak(
                profile.device(),
                bytes,
                profile.kind(),
                profile.step(),
                phase,
                profile.inputs(),
                spare(alive, phase),
                shares);
    }

    private static boolean isWorkspace(Profile profile, Piece piece) {
        return (piece.part() == Part.ACTIVATION || piece.part() == Part.TEMPORARY)
                && piece.to() == 0
                && piece.shape().isEmpty()
                && !profile.device().equals(DeviceMemory.CPU)
                && profile.step() == 1
                && Scaling.WORKSPACES.contains(piece.bytes());
    }

    private static long highestMoment(Profile profile) {
        Map<Long, Long> changes = new TreeMap<>();
        for (Piece piece : profile.pieces()) {
            changes.merge(piece.from(), piece.total(), Long::sum);
            if (piece.to() > 0) {
                changes.merge(piece.to(), -piece.total(), Long::sum);
            }
        }
        long level = 0;
        long highest = 0;
        long moment = 0;
        for (Map.Entry<Long, Long> change : changes.entrySet()) {
            level += change.getValue();
            if (level > highest) {
                highest = level;
                moment = change.getKey();
            }
        }
        return moment;
    }

    private static List<String> keyOf(Piece piece, Profile.Place place) {
        if (place.purpose() != Purpose.ARRAYS) {
            return key(place.purpose(), place.block(), place.line());
        }
        return switch (piece.part()) {
            case PARAMETER -> key(Purpose.PARAMETERS, "", "");
            case GRADIENT -> key(Purpose.GRADIENTS, "", "");
            case OPTIMIZER -> key(Purpose.OPTIMIZER, "", "");
            case BATCH -> key(Purpose.INPUTS, "", place.line());
            case ACTIVATION -> List.of(Purpose.ACTIVATIONS.label(), place.block(), place.line(), place.layer());
            case TEMPORARY ->
                key(
                        Purpose.TEMPORARIES,
                        place.phase() == Phase.NONE ? "" : place.phase().toString(),
                        place.line());
            case ARRAY -> key(Purpose.ARRAYS, "", place.line());
            case CONCURRENT -> key(Purpose.THREADS, "", "");
            case GRAPH -> key(Purpose.GRAPHS, "", "");
            case OTHER -> key(Purpose.OTHER, "", "");
        };
    }

    private static List<String> key(Purpose purpose, String block, String line) {
        return List.of(purpose.label(), block, line, "");
    }

    /** What a device held as it refused a request. */
    public static Peak of(Occupancy held, Failure failure) {
        List<Share> shares = held.of(Purpose.values()).stream()
                .map(share -> new Share(share.purpose().label(), share.owner(), share.line(), "", share.bytes()))
                .toList();
        return new Peak(held.name(), held.total(), Kind.TICK, 0, failure.phase(), failure.inputs(), 0, shares);
    }

    public Occupancy asOccupancy() {
        Map<String, Purpose> byLabel =
                Stream.of(Purpose.values()).collect(Collectors.toMap(Purpose::label, purpose -> purpose));
        return new Occupancy(
                device,
                kind,
                Purpose.OTHER,
                1,
                shares.stream()
                        .map(share -> new Occupancy.Share(
                                byLabel.getOrDefault(share.part, Purpose.OTHER),
                                share.bytes,
                                share.block,
                                share.line,
                                0,
                                false))
                        .toList());
    }

    /** A lower bound: when a backward lets go of what it has saved cannot be seen, and within a forward the latest results are operands. */
    private static long spare(List<Piece> alive, Phase phase) {
        List<Piece> results = alive.stream()
                .filter(piece ->
                        piece.part() == Part.ACTIVATION && !piece.shape().isEmpty())
                .toList();
        boolean inForward = phase == Phase.FORWARD || phase == Phase.VALIDATE || phase == Phase.PREDICT;
        return results.stream()
                .limit(Math.max(0, results.size() - (inForward ? 2 : 0)))
                .filter(piece -> phase == Phase.UPDATE ? !piece.output() : piece.spare())
                .mapToLong(Piece::total)
                .sum();
    }

    private List<Share> activations() {
        return shares.stream()
                .filter(share -> share.part.equals(Purpose.ACTIVATIONS.label()) && !share.block.isEmpty())
                .toList();
    }

    /** The activations of each block's own operations, without its children's. */
    public Map<String, Long> byBlock() {
        return toDepth(Integer.MAX_VALUE);
    }

    /** The activations of the model's parts, each with its children. */
    public Map<String, Long> byPartOfTheModel() {
        int deepest = activations().stream()
                .mapToInt(share -> share.block.split("/", -1).length)
                .max()
                .orElse(0);
        return IntStream.rangeClosed(1, deepest)
                .mapToObj(this::toDepth)
                .filter(parts -> parts.size() > 1)
                .findFirst()
                .orElseGet(this::byBlock);
    }

    /** What a container makes itself is named apart from the container, which would include its children. */
    private Map<String, Long> toDepth(int names) {
        Map<String, Long> parts = totals(
                activations(),
                share -> Stream.of(share.block.split("/", -1)).limit(names).collect(Collectors.joining("/")));
        Map<String, Long> named = new LinkedHashMap<>();
        parts.forEach((path, bytes) -> named.put(
                parts.keySet().stream().anyMatch(other -> other.startsWith(path + "/")) ? path + "/" + OWN : path,
                bytes));
        return named;
    }

    /** Empty for a trace that does not have the types. */
    public Map<String, Long> byLayer() {
        return totals(
                activations().stream().filter(share -> !share.layer.isEmpty()).toList(), Share::layer);
    }

    /** The totals of one level, the largest first. */
    public static Map<String, Long> totals(List<Share> shares, Function<Share, String> level) {
        Map<String, Long> sums = shares.stream()
                .collect(Collectors.groupingBy(level, TreeMap::new, Collectors.summingLong(Share::bytes)));
        Map<String, Long> sorted = new LinkedHashMap<>();
        sums.entrySet().stream()
                .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
                .forEach(sum -> sorted.put(sum.getKey(), sum.getValue()));
        return sorted;
    }

    /** Such as "in the backward of step 3, with an input of (4096, 1024)". */
    public String moment() {
        if (step == 0) {
            return "as the failed call left it";
        }
        String unit = (kind == Kind.TRAIN ? "step " : kind == Kind.EVAL ? "validation batch " : "request ") + step;
        return "in " + (kind == Kind.TRAIN && phase != Phase.NONE ? "the " + phase + " of " : "") + unit
                + (inputs.isEmpty() ? "" : ", with an input of " + Step.describe(inputs));
    }

    public String describeSpare() {
        return spare <= bytes / 100
                ? ""
                : "At least " + Sizes.format(spare)
                        + " of it is arrays that nothing needs any more, and that the batch's manager holds until it closes. Python's PyTorch would have freed them, and so does cure=activations.";
    }
}
