package dev.headroom.recorder;

import dev.headroom.probe.Allocators;
import dev.headroom.trace.Census;
import dev.headroom.trace.Census.Holder;
import dev.headroom.trace.Census.Keeper;
import dev.headroom.trace.Census.LiveTensor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Gives each live storage to one owner. */
final class Ownership {
    private static final int LARGEST = 10;

    private final Tensors tensors;
    private final ManagerTree tree;
    private final Map<Key, Group> groups = new LinkedHashMap<>();
    private final Map<Integer, Long> gradients = new HashMap<>();
    private final List<Owned> owned = new ArrayList<>();

    private record Array(
            long handle,
            long serial,
            long born,
            int device,
            Keeper keeper,
            @Nullable Origin origin,
            long address,
            long bytes,
            long gradientAddress,
            long gradientBytes) {}

    private record Key(Keeper keeper, String manager, int device) {}

    private record Owned(Array array, Key key) {
        String line() {
            return array.origin == null ? "" : array.origin.line();
        }
    }

    private static final class Group {
        final Sites sites = new Sites();
        long settled;
    }

    Ownership(Tensors tensors, Allocators allocators, Framework framework) {
        this.tensors = tensors;
        List<Array> arrays = new ArrayList<>();
        long[] found = new long[Allocators.INSPECTION_LENGTH];
        tensors.table.forEach(tensor -> {
            allocators.inspect(tensor, found);
            arrays.add(new Array(
                    tensor.handle,
                    tensor.serial,
                    tensor.born,
                    tensor.device,
                    tensor.keeper,
                    tensor.origin,
                    found[Allocators.ADDRESS],
                    found[Allocators.BYTES],
                    found[Allocators.GRADIENT_ADDRESS],
                    found[Allocators.GRADIENT_BYTES]));
        });
        tree = new ManagerTree(framework, tensors.managers);

        // The first to claim a storage owns it: a gradient before its wrappers, a parameter or an old array before its
        // views.
        Set<Long> claimed = new HashSet<>();
        for (Array array : arrays) {
            if (claimed.add(array.gradientAddress)) {
                gradients.merge(array.device, array.gradientBytes, Long::sum);
            }
        }
        arrays.sort(Comparator.<Array, Boolean>comparing(array -> array.keeper == Keeper.MANAGER)
                .thenComparingLong(Array::born)
                .thenComparingInt(array -> array.origin == null ? -1 : array.origin.order()));
        for (Array array : arrays) {
            String manager = tree.pathOf(array.handle);
            // An array that closed during the walk is on no manager either.
            if (manager != null || tensors.serial(array.handle) == array.serial) {
                assign(array, keyOf(array, manager), claimed.add(array.address) ? array.bytes : 0);
            }
        }
    }

    private static Key keyOf(Array array, @Nullable String manager) {
        return switch (array.keeper) {
            case MANAGER, DETACHED ->
                manager == null
                        ? new Key(Keeper.DETACHED, "", array.device)
                        : new Key(Keeper.MANAGER, manager, array.device);
            case PARAMETERS -> new Key(Keeper.PARAMETERS, manager == null ? "" : manager, array.device);
            case OPTIMIZER, REPLACED, SAVE -> new Key(array.keeper, "", array.device);
        };
    }

    private void assign(Array array, Key key, long bytes) {
        Group group = groups.computeIfAbsent(key, unused -> new Group());
        group.sites.add(array.origin, bytes, () -> tensors.describe(array.handle, array.serial));
        group.settled += array.born < tensors.age ? bytes : 0;
        if (bytes > 0) {
            owned.add(new Owned(array, key));
        }
    }

    long bytes(int device, Keeper... keepers) {
        return groups.entrySet().stream()
                .filter(group ->
                        group.getKey().device == device && List.of(keepers).contains(group.getKey().keeper))
                .mapToLong(group -> group.getValue().sites.bytes())
                .sum();
    }

    long gradients(int device) {
        return gradients.getOrDefault(device, 0L);
    }

    List<Census.Family> families() {
        return tree.families();
    }

    /** The largest first. */
    List<Holder> holders() {
        return groups.entrySet().stream()
                .map(entry -> holder(entry.getKey(), entry.getValue()))
                .sorted(Comparator.comparingLong(Holder::bytes).reversed())
                .toList();
    }

    private static Holder holder(Key key, Group group) {
        return new Holder(
                key.keeper,
                key.manager,
                Allocators.name(key.device),
                group.sites.bytes(),
                group.settled,
                group.sites.count(),
                group.sites.toList());
    }

    List<LiveTensor> largest() {
        return owned.stream()
                .collect(Collectors.groupingBy(
                        each -> List.of(each.key, each.array.bytes, each.line()),
                        LinkedHashMap::new,
                        Collectors.toList()))
                .values()
                .stream()
                .sorted(Comparator.comparingLong(alike -> -alike.get(0).array.bytes))
                .limit(LARGEST)
                .map(alike -> describe(alike.get(0), alike.size()))
                .toList();
    }

    private LiveTensor describe(Owned tensor, long count) {
        return new LiveTensor(
                Allocators.name(tensor.key.device),
                tensor.array.bytes,
                count,
                tensors.describe(tensor.array.handle, tensor.array.serial),
                tensor.key.keeper.describe(tensor.key.manager),
                tensor.line());
    }
}
