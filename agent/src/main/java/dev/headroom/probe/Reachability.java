package dev.headroom.probe;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Asks what the application can still reach, without DJL's managers, its scopes or weak references. */
public interface Reachability {
    Reachability NEVER_ASKED = Optional::empty;

    /** Empty if the walk would take too long. */
    Optional<Reached> ask();

    /**
     * Answers for certain only about these arrays, which is faster where the program keeps very many others. They are
     * fetched only if there is time for a walk. If they cannot be, it asks about all.
     */
    default Optional<Reached> askAbout(Supplier<Optional<Object[]>> arrays) {
        return ask();
    }

    /** However long it takes, as after an allocation has failed. Empty only where walks are forbidden or impossible. */
    default Optional<Reached> insist() {
        return ask();
    }

    /** Keeps what was reached alive, so it is for the moment only. Keys are those of {@link Framework#keyOf}. */
    interface Reached {
        Set<Object> keys();

        /** What keeps most of these, as in {@code Agent.memory (ArrayDeque)}, or "". It costs a second pause. */
        String keeperOf(List<Object> keys);

        /** The same in a pause of its own, for when this one has no time left. It keeps nothing alive until then. */
        default Supplier<String> laterKeeperOf(List<Object> keys) {
            return () -> keeperOf(keys);
        }
    }
}
