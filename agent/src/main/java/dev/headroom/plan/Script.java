package dev.headroom.plan;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Profile.Piece;
import dev.headroom.trace.Purpose;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** One step's requests and frees in their order, for any batch. */
final class Script {
    private static final int PASSING_TENSORS = 3;
    private static final Profile.Place NOWHERE = new Profile.Place(Phase.NONE, "", "");

    private final List<Request> requests = new ArrayList<>();
    private final List<Move> moves = new ArrayList<>();
    private final Map<Integer, BiasScratch> scratchByRequest = new HashMap<>();
    private final long batch;
    private long end;

    /**
     * @param lasts whether it stays from one step to the next
     * @param spare whether only its manager held it once the forward had returned
     */
    record Request(
            long bytes,
            long count,
            int power,
            int powerInLength,
            Part part,
            Profile.Place place,
            boolean isArray,
            long from,
            long to,
            boolean lasts,
            boolean spare) {
        long total() {
            return bytes * count;
        }

        Request freedAt(long moment) {
            return to > 0 && to <= moment
                    ? this
                    : new Request(bytes, count, power, powerInLength, part, place, isArray, from, moment, false, spare);
        }

        Request times(long copies) {
            return new Request(bytes, copies, power, powerInLength, part, place, isArray, from, to, lasts, spare);
        }
    }

    record Move(long moment, int request, boolean frees) {}

    /** {@code refused} is the request that stopped the step, if one did. */
    Script(Profile profile, Collection<Profile> others, Refusal refused) {
        batch = profile.batch();
        Scaling scaling = new Scaling(profile, others);
        Map<Long, BiasScratch> biases = BiasScratch.in(profile);
        for (Piece piece : profile.pieces()) {
            BiasScratch before = biases.get(piece.from() - 1);
            if (before != null && before.seen() > 0) {
                continue;
            }
            int power = scaling.powerOf(piece);
            boolean isWorkspace = piece.from() > 0
                    && piece.to() == 0
                    && power == 0
                    && piece.shape().isEmpty()
                    && Scaling.WORKSPACES.contains(piece.bytes());
            boolean passes = piece.part() == Part.BATCH
                    || piece.part() == Part.ACTIVATION
                    || piece.part() == Part.TEMPORARY
                    || piece.part() == Part.CONCURRENT;
            // A server's other requests are planned for as copies of this one.
            if (piece.part() != Part.CONCURRENT || profile.kind() == Kind.TRAIN) {
                if (power == 0 && biases.containsKey(piece.from())) {
                    scratchByRequest.put(requests.size(), biases.get(piece.from()));
                }
                add(new Request(
                        piece.bytes(),
                        1 + piece.more(),
                        power,
                        scaling.powerInLength(piece),
                        piece.part(),
                        profile.placeOf(piece),
                        !piece.shape().isEmpty(),
                        piece.from(),
                        piece.to(),
                        piece.to() == 0 && (!passes || isWorkspace),
                        piece.spare()));
            }
        }
        if (profile.stopped()) {
            complete(profile, scaling, refused);
        }
        moves.sort(Comparator.comparingLong(Move::moment));
    }

    /** {@code changed} has one request for each of the original's, in their order, and may have more after them. */
    Script(Script original, List<Request> changed) {
        batch = original.batch;
        scratchByRequest.putAll(original.scratchByRequest);
        changed.forEach(this::add);
        moves.sort(Comparator.comparingLong(Move::moment));
    }

    private void add(Request request) {
        moves.add(new Move(request.from, requests.size(), false));
        if (request.to > request.from) {
            moves.add(new Move(request.to, requests.size(), true));
        }
        requests.add(request);
        end = Math.max(end, Math.max(request.from, request.to));
    }

    /** Adds what the rest of a step that stopped would likely have asked for. DJL's managers keep a forward's results until the batch closes. */
    private void complete(Profile profile, Scaling scaling, Refusal refusal) {
        long refused = refusal.bytes();
        boolean isAfterBackward = profile.stoppedIn() == Phase.UPDATE
                || (profile.stoppedIn() == Phase.NONE
                        && profile.places().stream().anyMatch(place -> place.phase() == Phase.BACKWARD));
        boolean inForward = profile.stoppedIn() != Phase.BACKWARD && !isAfterBackward;
        if (profile.stoppedIn() == Phase.NONE && refused > 0) {
            int power = !isAfterBackward || scaling.isSizeOfRows(refused) ? 1 : 0;
            add(new Request(
                    refused,
                    1,
                    power,
                    power,
                    Part.TEMPORARY,
                    new Profile.Place(Phase.NONE, "", refusal.line()),
                    true,
                    end + 1,
                    0,
                    false,
                    false));
        } else if (inForward && refused > 0) {
            add(new Request(
                    refused,
                    1,
                    1,
                    scaling.powerInLength(refused),
                    Part.ACTIVATION,
                    NOWHERE,
                    true,
                    end + 1,
                    0,
                    false,
                    false));
        }
        long largest = requests.stream()
                .filter(request -> request.power > 0)
                .mapToLong(Request::bytes)
                .max()
                .orElse(1);
        if (inForward && profile.forwardDone() > 0) {
            long soFar = total(request -> request.power > 0 && request.to == 0);
            long rest = soFar * 1000 / profile.forwardDone() - soFar;
            long count = rest / Math.max(1, largest) + 1;
            keep(rest / count, count, 1, Part.ACTIVATION);
        }
        if (profile.kind() != Kind.TRAIN) {
            return;
        }
        Profile.Training training = profile.training();
        long trainable = total(request -> request.part == Part.PARAMETER && request.place.purpose() != Purpose.MODELS)
                - training.weights().stream().mapToLong(Profile.Weights::frozen).sum();
        long largestParameter = requests.stream()
                .filter(request -> request.part == Part.PARAMETER)
                .mapToLong(Request::bytes)
                .max()
                .orElse(1);
        if (!isAfterBackward) {
            topUp(Part.GRADIENT, trainable - lastingInUse(Part.GRADIENT), largestParameter);
            pass(Math.max(largest, inForward ? 0 : refused), 1);
        }
        if (profile.step() == 1) {
            // Adam, which is DJL's default, keeps two numbers for each.
            long states = training.optimizer().isEmpty() ? 2 : training.states();
            topUp(Part.OPTIMIZER, states * trainable - lastingInUse(Part.OPTIMIZER), largestParameter);
        }
        pass(largestParameter, 0);
    }

    private void keep(long bytes, long count, int power, Part part) {
        add(new Request(bytes, count, power, power, part, NOWHERE, true, end + 1, 0, power == 0, false));
    }

    private void topUp(Part part, long missing, long largest) {
        long count = (missing + largest - 1) / Math.max(1, largest);
        if (count > 0) {
            keep(missing / count, count, 0, part);
        }
    }

    private void pass(long bytes, int power) {
        add(new Request(
                bytes, PASSING_TENSORS, power, power, Part.TEMPORARY, NOWHERE, false, end + 1, end + 2, false, false));
    }

    List<Request> requests() {
        return requests;
    }

    /**
     * What is taken and given back right after that request, if it is for the gradient of a bias. With no
     * {@code multiprocessors}, only what the profile shows.
     */
    long scratchAfter(int request, int multiprocessors, double factor) {
        BiasScratch scratch = scratchByRequest.get(request);
        return scratch == null
                ? 0
                : multiprocessors == 0 ? scratch.asSeen(factor) : scratch.on(multiprocessors, factor);
    }

    Stream<BiasScratch> scratches() {
        return scratchByRequest.values().stream();
    }

    List<Move> moves() {
        return moves;
    }

    long batch() {
        return batch;
    }

    long lasting() {
        return total(Request::lasts);
    }

    /** The workspaces that the step itself made. */
    long newWorkspaces() {
        return total(request -> request.part == Part.OTHER && request.from > 0);
    }

    long lastingInUse(Part part) {
        return total(request -> request.lasts && request.part == part && request.place.purpose() != Purpose.MODELS);
    }

    long total(Predicate<Request> counted) {
        return requests.stream().filter(counted).mapToLong(Request::total).sum();
    }
}
