package dev.headroom.ledger;

import dev.headroom.trace.Census;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The managers that share a path of names, such as {@code model > trainer > batch}. Ages are counted in intervals. */
final class ManagerFamily {
    static final ManagerFamily UNKNOWN = new ManagerFamily(null, "other managers");

    private static final int MAX_FAMILIES = 64;
    private static final int MAX_DEPTH = 8;
    private static final Pattern DIGITS = Pattern.compile("\\d+");

    static final Set<String> DJLS_OWN = Set.of("model", "trainer", "predictor");

    /** Fewer are just a program's set-up, such as one each for training, validation and testing. */
    private static final int MANY = 4;

    final String name;
    final String path;
    final int depth;

    private final Map<String, ManagerFamily> all;
    private final Map<String, ManagerFamily> children = new HashMap<>();
    private long open;
    private long arrivals;
    private long firstArrival;
    private long latestArrival = -1;
    private long longestLife;

    private ManagerFamily(@Nullable ManagerFamily parent, String name) {
        this.name = name;
        depth = parent == null ? 0 : parent.depth + 1;
        path = parent == null || depth == 1 ? name : parent.path + Census.Family.SEPARATOR + name;
        all = parent == null ? new HashMap<>() : parent.all;
    }

    static ManagerFamily root(String name) {
        return new ManagerFamily(null, name);
    }

    /** Names that differ only in a number, such as a request's, are one family. */
    ManagerFamily child(String childName) {
        ManagerFamily known = depth >= MAX_DEPTH || this == UNKNOWN ? this : children.get(childName);
        if (known != null) {
            return known;
        }
        ManagerFamily child = new ManagerFamily(this, DIGITS.matcher(childName).replaceAll("#"));
        if (all.size() >= MAX_FAMILIES) {
            return all.getOrDefault(child.path, UNKNOWN);
        }
        return children.computeIfAbsent(child.name, key -> all.computeIfAbsent(child.path, path -> child));
    }

    void arrived(long age) {
        open++;
        firstArrival = arrivals == 0 ? age : firstArrival;
        arrivals += age > latestArrival ? 1 : 0;
        latestArrival = age;
    }

    void departed(long life) {
        open--;
        longestLife = Math.max(longestLife, life);
    }

    boolean hasMany() {
        return open >= MANY;
    }

    /**
     * Whether a member that has lived this long is one of many that still come, like a session, and has not far outlived
     * those that went. DJL's own never are: what piles up on one has nothing to do with how many there are.
     */
    boolean isOneOfMany(long life, long now) {
        return Math.min(open, arrivals) >= MANY
                && now - latestArrival <= latestArrival - firstArrival
                && (longestLife == 0 || life <= 2 * longestLife)
                && !DJLS_OWN.contains(name);
    }
}
