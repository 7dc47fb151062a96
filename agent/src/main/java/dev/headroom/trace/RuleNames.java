package dev.headroom.trace;

import java.util.List;

/** The names that findings carry. Users' alerts and scripts depend on them. */
public final class RuleNames {
    public static final String LEAK = "leak";
    public static final String HANDLE_LEAK = "handle-leak";
    public static final String GRAD_IN_VALIDATION = "grad-in-validation";
    public static final String TRAIN_MODE_VALIDATION = "train-mode-validation";
    public static final String FRAGMENTATION = "fragmentation";
    public static final String CHECKPOINT_SPIKE = "checkpoint-spike";
    public static final String DIRECT_BUFFER_GARBAGE = "direct-buffer-garbage";
    public static final String LOW_HEADROOM = "low-headroom";
    public static final String OUT_OF_MEMORY = "out-of-memory";
    public static final String CUBLAS_WORKSPACES = "cublas-workspaces";

    public static final List<String> ALL = List.of(
            LEAK,
            HANDLE_LEAK,
            GRAD_IN_VALIDATION,
            TRAIN_MODE_VALIDATION,
            FRAGMENTATION,
            CHECKPOINT_SPIKE,
            DIRECT_BUFFER_GARBAGE,
            LOW_HEADROOM,
            OUT_OF_MEMORY,
            CUBLAS_WORKSPACES);

    private RuleNames() {}

    /** What a warning of the rule is about, for someone who has not met its name. */
    public static String explain(String rule) {
        return switch (rule) {
            case LEAK, HANDLE_LEAK -> "memory keeps growing";
            case GRAD_IN_VALIDATION -> "forwards record gradients that nothing uses";
            case TRAIN_MODE_VALIDATION -> "validation runs in training mode";
            case FRAGMENTATION -> "free memory is in pieces too small to use";
            case CHECKPOINT_SPIKE -> "a save or load takes much host memory";
            case DIRECT_BUFFER_GARBAGE -> "unused direct buffers pile up";
            case LOW_HEADROOM -> "memory is nearly full";
            case OUT_OF_MEMORY -> "an allocation has failed";
            default -> "each thread keeps memory on the GPU";
        };
    }
}
