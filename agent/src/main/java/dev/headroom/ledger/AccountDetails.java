package dev.headroom.ledger;

import dev.headroom.trace.Census;
import java.util.List;
import java.util.Set;

/**
 * What a finding says about an account and those that follow it.
 *
 * @param retainedBy the field or local variable that keeps it, or ""
 * @param isCurable whether cure=leaks frees it, or would, if it is garbage
 */
public record AccountDetails(
        Role role, Use use, String retainedBy, boolean isCurable, Source source, Place place, Example example) {
    /** How long the program has a use for what the line makes. */
    public enum Use {
        /** It holds the latest, which may be for this step alone or for the next too. */
        UNKNOWN,
        /** It held none, not even the latest. */
        BRIEF,
        /** It holds some from earlier steps. */
        LATER
    }

    /**
     * The user's lines, the one to blame first. There may be none.
     *
     * @param call the method of DJL that the first line called
     * @param callsOfLine all of DJL's methods that have been seen to allocate on that line
     * @param stack that line's method and its callers
     */
    public record Source(
            List<String> lines, Census.How how, String call, Set<String> callsOfLine, List<String> stack) {}

    /**
     * The manager that it lies on, or that it is made of.
     *
     * @param name such as {@code trainer}, or the user's name for it
     * @param path the names from the base manager down
     * @param opened the line that opened it, or ""
     * @param since how far the run had come when it was booked
     * @param models those that it belongs to, the one with most first
     */
    public record Place(String name, String path, String opened, Progress since, List<String> models) {}

    /** One of the arrays: its shape and type, its own size, and that of its storage unless another array holds that too. */
    public record Example(String tensor, long bytes, long storage) {
        public static final Example NONE = new Example("", 0, 0);
    }
}
