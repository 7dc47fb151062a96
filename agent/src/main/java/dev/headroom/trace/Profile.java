package dev.headroom.trace;

import java.util.List;

/**
 * The life of every allocation on one device during one step, from the start of its first forward. The peak's parts and
 * the largest batch are both worked out from it.
 *
 * @param step the number that the step gets if it ends
 * @param inputs the shapes that its first forward was given
 * @param peak the most that the allocator counted, which has its rounding and what no array accounts for
 * @param stoppedIn the phase in which an allocation failed or the record was full
 * @param forwardDone in thousandths, how much of the model it had gone through if it stopped in a forward, or 0 if that is unknown
 * @param searched whether cuDNN may have tried its algorithms in it, so that the pieces lack what came and went in no array
 * @param offloaded whether cure=offload had tensors off the device in it, so that it does not show what the step needs
 * @param workspaces all that cuBLAS had on the device at its end
 * @param unbatched whether a Predictor was given one item whose array has several rows, so that the first dimension may be no batch
 */
public record Profile(
        Kind kind,
        long step,
        long time,
        String device,
        List<List<Long>> inputs,
        long peak,
        @Sparse boolean stopped,
        @Sparse Phase stoppedIn,
        @Sparse long forwardDone,
        @Sparse boolean searched,
        @Sparse boolean offloaded,
        @Sparse Workspaces workspaces,
        @Sparse boolean unbatched,
        @Sparse Training training,
        List<Place> places,
        List<Piece> pieces)
        implements TraceRecord {

    public enum Part {
        /** Made outside the model's blocks: by the loss, the backward or the update. */
        TEMPORARY,
        /** Made by a block's forward. */
        ACTIVATION,
        BATCH,
        PARAMETER,
        GRADIENT,
        OPTIMIZER,
        /** Any other array from before the step. */
        ARRAY,
        /** Made by another thread during the step. */
        CONCURRENT,
        /** What the graphs of earlier forwards hold outside arrays. */
        GRAPH,
        /** In no array: cuBLAS's workspaces, and from before the step also TorchScript modules and rounding. */
        OTHER
    }

    /**
     * The scratch memory that cuBLAS keeps for each thread and stream.
     *
     * @param onStreams the part of the bytes that is not on the default stream
     * @param streams how many streams that part is for, each counted once for every thread that has used it
     */
    public record Workspaces(
            long bytes, @Sparse long onStreams, @Sparse long streams) {
        public static final Workspaces NONE = new Workspaces(0, 0, 0);
    }

    /**
     * What a training step updates.
     *
     * @param optimizer its class, or "" if that is unknown
     * @param states how many numbers it keeps for each one that it updates
     * @param weights of each child of the blocks that ran, in their order
     */
    public record Training(@Sparse String optimizer, @Sparse long states, List<Weights> weights) {
        public static final Training UNKNOWN = new Training("", 0, List.of());
    }

    /** The parameters of a block and its children. */
    public record Weights(
            String block, @Sparse long trainable, @Sparse long frozen) {}

    /**
     * Where allocations were made.
     *
     * @param block its path in the model. For what was there before the step, the model or the field that has it.
     * @param purpose of what was there before, where more is known than its {@link Part}
     * @param layer the type of the block
     */
    public record Place(
            Phase phase,
            @Sparse String block,
            @Sparse String line,
            @Sparse Purpose purpose,
            @Sparse String layer) {
        public Place(Phase phase, String block, String line) {
            this(phase, block, line, Purpose.ARRAYS, "");
        }
    }

    /**
     * One allocation, or some that are alike and last through the step.
     *
     * @param more how many there are besides the first
     * @param from its place among the step's allocations and frees, from 1, or 0 if it was there before
     * @param to likewise for its free, or 0 if it outlived the step
     * @param place an index into the places
     * @param shape of the array that it became, if it did
     * @param spare whether, once the forward had returned, only its array's manager still held it
     * @param output whether the model returned it
     */
    public record Piece(
            long bytes,
            @Sparse long more,
            @Sparse long from,
            @Sparse long to,
            Part part,
            int place,
            @Sparse List<Long> shape,
            @Sparse boolean spare,
            @Sparse boolean output) {
        public long total() {
            return bytes * (1 + more);
        }

        public boolean isAliveAt(long moment) {
            return from <= moment && (to == 0 || to > moment);
        }
    }

    public Place placeOf(Piece piece) {
        return piece.place >= 0 && piece.place < places.size()
                ? places.get(piece.place)
                : new Place(Phase.NONE, "", "");
    }

    public long batch() {
        return Step.rows(inputs);
    }

    public long total(Part part) {
        return pieces.stream()
                .filter(piece -> piece.part == part)
                .mapToLong(Piece::total)
                .sum();
    }
}
