package dev.headroom.recorder.steps;

import dev.headroom.trace.Profile;
import java.util.Map;

/** Where in its model a forward is. */
public interface ModelPosition {
    /** The path of the innermost block. */
    String block();

    /** The type of the innermost block, such as {@code Linear}. */
    String layer();

    /** How much of what the forward will make it has made or asked for, or 0 if that is unknown. */
    long thousandthsDone();

    /** Of the model's children, in their order, under keys that tell them from other models'. */
    Map<Integer, Profile.Weights> weights();
}
