package dev.headroom.trace;

import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** What the agent may change in a run, if the user asks. */
public enum Cure {
    CHECKPOINTS,
    BUFFERS,
    FRAGMENTATION,
    LEAKS,
    ACTIVATIONS,
    OFFLOAD,
    VALIDATION;

    /** The cures rely on what these releases do inside their methods, which no check of the hooks can prove. */
    private static final String KNOWN_DJL = "0\\.(29|3[0-6]|40)\\.\\d+";

    /** They reach further into libtorch than the probe does. */
    private static final String TOO_NEW_LIBTORCH = "2\\.([89]|\\d\\d+)\\..*";

    /** Why none can run, if so. */
    public static Optional<String> obstacle(Map<String, String> versions, boolean estimated) {
        String djl = versions.getOrDefault("djl", "");
        if (!djl.matches(KNOWN_DJL)) {
            return Optional.of("DJL " + djl + " is not among the releases 0.29 to 0.36 and 0.40, which the cures know");
        }
        if (estimated) {
            return Optional.of("Headroom's native library does not run with this libtorch");
        }
        return versions.getOrDefault("libtorch", "").matches(TOO_NEW_LIBTORCH)
                ? Optional.of("the cures know libtorch only up to 2.7")
                : Optional.empty();
    }

    /** The cure that must be on with this one. Each comes earlier than those that need it. */
    public Optional<Cure> needs() {
        return Optional.ofNullable(
                switch (this) {
                    case LEAKS -> BUFFERS;
                    case ACTIVATIONS -> LEAKS;
                    case OFFLOAD -> ACTIVATIONS;
                    default -> null;
                });
    }

    /** Whether it would run, and is not on yet. */
    public boolean isWorthOffering(Run run) {
        return !run.has(this) && obstacle(run.versions(), run.estimated()).isEmpty();
    }

    /** As options and traces spell it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String offer(String fix, Run run) {
        return !isWorthOffering(run)
                ? fix
                : fix + ". Or, with no change to the code, start the JVM with the agent's option cure=" + this
                        + (this == VALIDATION ? ", which can change low bits of results" : "");
    }
}
