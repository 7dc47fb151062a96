package dev.headroom.ledger;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.sites.Origin;
import dev.headroom.sites.StackSampler;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives lines to what stays. A stack costs more than a small array does, so of those that come to a lasting manager the
 * first few of each size are sampled and then ever fewer. The rest share the lines of the latest samples that stayed.
 */
final class Lines {
    private static final int ALWAYS_SAMPLED = 32;

    /** Of a size that stays, one array in each MiB is sampled, and at least one in this many. */
    private static final int SPARSEST = 256;

    /** After so many of one size of which none has stayed, no more are sampled. */
    private static final int HOPELESS = 16 * ALWAYS_SAMPLED * SPARSEST;

    private static final int REMEMBERED = 16;

    /** Managers and IValues have a size of their own. */
    private static final int SIZES = StackSampler.SIZE_CLASSES + 2;

    // Threads race on these two, which only moves a sample.
    private final int[] seen = new int[SIZES];
    private int draws;

    private final Map<String, Map<String, Origin>> operandsByLine = new ConcurrentHashMap<>();
    private final Map<String, Collection<Origin>> chains = new ConcurrentHashMap<>();
    private final Map<ManagerFamily, @Nullable Samples[]> byFamily = new HashMap<>();

    /** The latest samples of one size that have stayed in one family of managers. */
    static final class Samples {
        private final List<@Nullable Origin> latest = new ArrayList<>();
        private final Set<String> everSeen = new HashSet<>();
        private List<@Nullable Origin> dealt = List.of();
        private int turn;

        /** Returns whether its line is new here. */
        private boolean add(@Nullable Origin origin) {
            latest.add(origin);
            if (latest.size() > REMEMBERED) {
                latest.remove(0);
            }
            dealt = List.of();
            return everSeen.add(lineOf(origin));
        }

        @Nullable
        Origin deal() {
            if (dealt.isEmpty()) {
                // A line that was sampled once may be rare, and would get a sixteenth of all.
                Map<String, Integer> counts = new HashMap<>();
                latest.forEach(origin -> counts.merge(lineOf(origin), 1, Integer::sum));
                dealt = new ArrayList<>(latest);
                dealt.removeIf(origin -> counts.size() < latest.size() && counts.getOrDefault(lineOf(origin), 0) == 1);
            }
            turn = (turn + 1) % dealt.size();
            return dealt.get(turn);
        }

        boolean haveSeveralLines() {
            return everSeen.size() > 1;
        }
    }

    private static String lineOf(@Nullable Origin origin) {
        return origin == null ? "" : origin.line();
    }

    private static int sizeOf(Role role, long bytes) {
        return role == Role.MANAGER ? SIZES - 1 : role == Role.WRAPPER ? SIZES - 2 : StackSampler.sizeClass(bytes);
    }

    boolean isWanted(Role role, long bytes) {
        return seen[sizeOf(role, bytes)] < HOPELESS;
    }

    /** It has come to a lasting place. Returns whether to take its stack. */
    boolean draw(Role role, long bytes) {
        int count = ++seen[sizeOf(role, bytes)];
        // Steps of the golden ratio fall in with no loop's rhythm.
        long fraction = Integer.toUnsignedLong(++draws * 0x9E3779B9);
        return (fraction * count) >>> Integer.SIZE < ALWAYS_SAMPLED;
    }

    /**
     * It is being booked. Returns the samples that stand for it, or null if it has its own or there are none. Views have
     * samples of their own, or a line that makes only views would be given another's bytes.
     */
    @Nullable
    Samples stayed(Entry entry, ManagerFamily family, boolean isView) {
        int size = sizeOf(entry.role, entry.bytes);
        @Nullable Samples[] bySize = byFamily.computeIfAbsent(family, key -> new Samples[2 * SIZES]);
        int slot = isView ? SIZES + size : size;
        Samples samples = bySize[slot];
        if (entry.sampled && samples == null) {
            samples = new Samples();
            bySize[slot] = samples;
        }
        boolean isNews = samples == null || (entry.sampled && samples.add(entry.origin));
        long oneIn = isNews ? 0 : Math.min(SPARSEST, MIB / (entry.bytes + 1));
        seen[size] = (int) Math.min(seen[size], ALWAYS_SAMPLED * oneIn);
        return entry.sampled ? null : samples;
    }

    void computed(Origin result, Origin operand) {
        if (!result.line().equals(operand.line())
                && operandsByLine
                                .computeIfAbsent(result.line(), line -> new ConcurrentHashMap<>())
                                .putIfAbsent(operand.line(), operand)
                        == null) {
            chains.clear();
        }
    }

    boolean hasOperands(Origin result) {
        return operandsByLine.containsKey(result.line());
    }

    /** This line, and those whose fresh arrays it has computed from, directly or not. */
    Collection<Origin> chainTo(Origin result) {
        return chains.computeIfAbsent(result.line(), line -> {
            Map<String, Origin> found = new HashMap<>(Map.of(line, result));
            Deque<String> waiting = new ArrayDeque<>(List.of(line));
            while (!waiting.isEmpty()) {
                operandsByLine.getOrDefault(waiting.remove(), Map.of()).forEach((other, operand) -> {
                    if (found.putIfAbsent(other, operand) == null) {
                        waiting.add(other);
                    }
                });
            }
            return found.values();
        });
    }
}
