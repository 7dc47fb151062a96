package dev.headroom.recorder;

import dev.headroom.trace.Census.How;
import dev.headroom.trace.Census.Site;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Adds up arrays or managers by the line that they came from. */
final class Sites {
    private static final int MAX_SITES = 12;

    private final Map<Key, Sum> sums = new HashMap<>();
    private long count;
    private long bytes;

    private record Key(String line, How how) {}

    private static final class Sum {
        int order = Integer.MAX_VALUE;
        long count;
        long bytes;
        long largest = -1;
        Supplier<String> example = () -> "";
    }

    void add(@Nullable Origin origin, long size, Supplier<String> description) {
        count++;
        bytes += size;
        if (origin != null) {
            Sum sum = sums.computeIfAbsent(new Key(origin.line(), origin.how()), key -> new Sum());
            sum.order = Math.min(sum.order, origin.order());
            sum.count++;
            sum.bytes += size;
            if (size > sum.largest) {
                sum.largest = size;
                sum.example = description;
            }
        }
    }

    long count() {
        return count;
    }

    long bytes() {
        return bytes;
    }

    /** Where there are too many, the lines that chose a manager stay, though their arrays may be the smallest. */
    List<Site> toList() {
        return sums.entrySet().stream()
                .sorted(Comparator.<Map.Entry<Key, Sum>, Boolean>comparing(
                                site -> site.getKey().how == How.COMPUTED || site.getValue().count == 1)
                        .thenComparingLong(site -> -site.getValue().bytes - site.getValue().count))
                .limit(MAX_SITES)
                .sorted(Comparator.comparingInt(site -> site.getValue().order))
                .map(site -> new Site(
                        site.getKey().line,
                        site.getKey().how,
                        site.getValue().count,
                        site.getValue().bytes,
                        site.getValue().example.get()))
                .toList();
    }
}
