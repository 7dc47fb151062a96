package dev.headroom.trace;

/** One line of a trace. Its {@code type} is the class's name in lower case, with hyphens between words. */
public sealed interface TraceRecord
        permits Run,
                Step,
                Pulse,
                Census,
                Blocks,
                Forwards,
                Checkpoint,
                CheckpointEnd,
                Failure,
                Allocations,
                Finding,
                Cleared,
                Notice,
                Thinned,
                End {}
