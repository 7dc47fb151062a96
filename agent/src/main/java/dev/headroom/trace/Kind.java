package dev.headroom.trace;

import java.util.Locale;

/** The kinds of step, each numbered from 1. */
public enum Kind {
    TRAIN,
    EVAL,
    PREDICT,
    /** Stands in for a step in code that has none. */
    TICK;

    private final String label = name().toLowerCase(Locale.ROOT);

    @Override
    public String toString() {
        return label;
    }
}
