package dev.headroom.ledger;

import dev.headroom.trace.Census;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/** What a rule may ask for, while a record is being delivered to it. */
public interface EvidenceSource {
    /** Empty if the arrays cannot be inspected. */
    Optional<Census> census();

    /** Present if an interval has ended since the last call. */
    Optional<LedgerSnapshot> takeSnapshot();

    /** The accounts as they are now. */
    List<Balance> accounts();

    /** {@code accounts} are indexes, the leader's first. */
    AccountDetails describe(List<Integer> accounts);

    /** Whether a walk that is not urgent has to wait, because there has just been one. */
    boolean hasJustWalked();

    /**
     * Walks the heap, which gives the wanted accounts their {@link Reach} and finds what keeps them. As a rule the others
     * get theirs too. Returns false if that is switched off or would take too long.
     */
    boolean prove(List<Integer> wanted);

    /** The lines of the arrays on the device that carry a graph beyond their step. Empty if no array does. */
    Optional<List<String>> graphCarriers(String device);

    /** The host memory that is in no tensor, direct buffer or part of the JVM, if there is time and a way to tell. */
    OptionalLong nativeBytes();

    /** The heap in use after each generation's latest collection. A step's figure may have the old one's garbage too. */
    long heapKept();

    /** While any rule is suspicious, new arrays and managers have their lines noted, within a ration. */
    void suspect(Object rule, boolean suspicious);

    /** Records the single allocations of the next steps, once for each rule. */
    void recordAllocations(Object rule);

    /** Whether cure=offload has begun to keep the device just under its limit. */
    boolean isOffloading(String device);

    /** The line's method and its callers, as far as they are certain. */
    List<String> stackOf(String line);

    /** The user's line that the current thread is on, if it has one. */
    List<String> currentLine();
}
