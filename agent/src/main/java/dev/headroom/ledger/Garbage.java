package dev.headroom.ledger;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.Reachability;
import dev.headroom.sites.Origin;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Of the arrays and IValues that are open as this is made, finds those that stay open though the program cannot reach them. */
public final class Garbage {
    private final OpenArrays open;
    private final List<Array> arrays = new ArrayList<>();
    private final List<Resource> wrappers = new ArrayList<>();

    private record Array(
            long handle,
            long serial,
            long born,
            int device,
            long bytes,
            @Nullable Origin origin) {}

    /** {@code line} is "" where it is unknown. {@code device} is "" for IValues, whose bytes are unknown too. */
    public record Share(String device, String line, long count, long bytes) {
        Share plus(Share other) {
            return new Share(device, line, count + other.count, bytes + other.bytes);
        }
    }

    public Garbage(OpenArrays open) {
        this(open, array -> true);
    }

    Garbage(OpenArrays open, Predicate<Entry> judged) {
        this.open = open;
        open.table().forEach(array -> {
            if (judged.test(array)) {
                arrays.add(new Array(
                        array.handle,
                        array.serial,
                        array.born,
                        array.device,
                        array.bytes,
                        array.lot == null ? array.origin : array.lot.account.origin));
            }
        });
        open.wrappers.forEach(wrappers::add);
    }

    /** Returns false if the heap could not be walked. */
    public boolean prove(Reachability reachability) {
        Optional<Reachability.Reached> walk = reachability.ask();
        walk.ifPresent(reached -> {
            arrays.removeIf(array -> reached.keys().contains(array.handle));
            wrappers.removeIf(wrapper -> reached.keys().contains(wrapper.key));
        });
        return walk.isPresent();
    }

    /** After the proof, by line and the largest first. A storage counts once, and only if nothing else uses it. */
    public List<Share> shares() {
        Map<Long, Integer> users = new HashMap<>();
        open.table().forEach(array -> users.merge(open.address(array.handle), 1, Integer::sum));
        Map<List<String>, Share> shares = new HashMap<>();
        // The last user of a storage is charged with it, and that should be the array that the others are views of.
        arrays.sort(Comparator.comparingLong(Array::born)
                .thenComparingInt(array -> array.origin == null ? -1 : array.origin.order())
                .reversed());
        for (Array array : arrays) {
            long address = open.address(array.handle);
            if (open.serial(array.handle) == array.serial) {
                boolean isLastUser = users.merge(address, -1, Integer::sum) == 0;
                add(shares, Allocators.name(array.device), array.origin, isLastUser ? array.bytes : 0);
            }
        }
        wrappers.stream()
                .distinct()
                .filter(wrapper -> wrapper.equals(open.wrappers.find(wrapper.key)))
                .forEach(wrapper -> add(shares, "", wrapper.origin, 0));
        return shares.values().stream()
                .sorted(Comparator.comparingLong(Share::bytes)
                        .thenComparingLong(Share::count)
                        .reversed())
                .toList();
    }

    private static void add(Map<List<String>, Share> shares, String device, @Nullable Origin origin, long bytes) {
        String line = origin == null ? "" : origin.line();
        shares.merge(List.of(device, line), new Share(device, line, 1, bytes), Share::plus);
    }
}
