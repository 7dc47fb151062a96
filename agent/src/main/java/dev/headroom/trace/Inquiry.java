package dev.headroom.trace;

import java.util.List;
import java.util.Optional;

/** The costly evidence that a rule may ask for once it suspects something. */
public interface Inquiry {
    /** Empty if there is no time or heap to spare for one now. */
    Optional<Census> census();

    /** While any rule is suspicious, new arrays and managers have their lines noted, as far as time allows. */
    void suspect(Object rule, boolean suspicious);

    /** False while so many arrays are open that further ones go uncounted, and a figure may only look flat. */
    boolean seesAllArrays();

    /** How many other live threads have run a model. Each may keep managers open for its requests. */
    int otherWorkers();

    /** There it holds memory that is in no array. */
    boolean isAnotherThreadInAModel();

    /** The user's line that the current thread is on, if it has one. */
    List<String> currentLine();
}
