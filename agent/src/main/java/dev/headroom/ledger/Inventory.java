package dev.headroom.ledger;

import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.References;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Purpose;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One device's storages in the terms of a {@link Profile}: the young ones by address, and the booked ones in bulk. */
public final class Inventory {
    private final Ledger ledger;
    private final ModelsInUse models;
    private final int interval;
    private final Map<Long, Storage> byAddress = new HashMap<>();
    private final Map<Account.Lot, Long> inBulk = new HashMap<>();

    /** {@code count} that are alike. The shape is known for parameters and for the batch. */
    public record Storage(long bytes, long count, Part part, Profile.Place place, List<Long> shape) {
        public Storage(long bytes, long count, Part part, String line, List<Long> shape) {
            this(bytes, count, part, new Profile.Place(Phase.NONE, "", line), shape);
        }
    }

    /** Young arrays that have {@code batch} rows are the batch. 0 finds none. */
    public Inventory(Holdings holdings, int device, long batch, List<Object> blocksInUse) {
        ledger = holdings.ledger;
        models = new ModelsInUse(ledger, blocksInUse);
        interval = ledger.arrays.interval();
        for (Account account : ledger.accounts.all) {
            if (account.device == device && account.role != Role.PARAMETER && account.role.compareTo(Role.MODULE) < 0) {
                account.lots.values().forEach(lot -> inBulk.put(lot, lot.payers));
            }
        }
        for (Entry array : ledger.gradients.arrays()) {
            Account.Lot lot = Storages.lotOf(array);
            if (array.device == device && array.pays && lot.account.role == Role.PARAMETER) {
                byAddress.put(array.address, storageOf(lot, 1, shapeOf(array.handle)));
            }
        }
        holdings.young.stream().filter(array -> array.device() == device).forEach(array -> add(array, batch));
    }

    private void add(YoungArray array, long batch) {
        Part part = partOf(array.role());
        List<Long> shape =
                part == Part.PARAMETER || (part == Part.ARRAY && batch > 0) ? shapeOf(array.handle()) : List.of();
        Storage claimed = byAddress.get(array.address());
        long bytes = claimed == null ? array.bytes() : claimed.bytes;
        // A view of a dataset has the batch's rows, but not its storage.
        if (part == Part.ARRAY
                && bytes > 0
                && !shape.isEmpty()
                && shape.get(0) == batch
                && (claimed == null || claimed.part == Part.ARRAY)
                && ledger.arrays.nominalBytes(array.handle(), array.serial()) == bytes) {
            byAddress.put(array.address(), new Storage(bytes, 1, Part.BATCH, array.line(), shape));
        } else if (array.bytes() > 0) {
            String line = part == Part.GRADIENT ? "" : array.line();
            byAddress.put(array.address(), new Storage(bytes, 1, part, line, part == Part.ARRAY ? List.of() : shape));
        }
    }

    private List<Long> shapeOf(long handle) {
        long[] sizes = ledger.arrays.shape(handle);
        return sizes == null ? List.of() : shapeOf(sizes);
    }

    public static List<Long> shapeOf(long[] sizes) {
        return Arrays.stream(sizes).boxed().toList();
    }

    private static Part partOf(Role role) {
        return switch (role) {
            case PARAMETER -> Part.PARAMETER;
            case GRADIENT -> Part.GRADIENT;
            case OPTIMIZER_STATE -> Part.OPTIMIZER;
            default -> Part.ARRAY;
        };
    }

    private Storage storageOf(Account.Lot lot, long count, List<Long> shape) {
        Account account = lot.account;
        String idle = models.nameIfIdle(lot.model);
        Purpose purpose = !idle.isEmpty()
                ? Purpose.MODELS
                : !account.role.isPlainArray() || account.reach() == Reach.UNKNOWN
                        ? Purpose.ARRAYS
                        : account.reach() == Reach.KEPT ? Purpose.KEPT : Purpose.GARBAGE;
        String owner = purpose == Purpose.KEPT ? account.retainedBy : idle;
        return new Storage(
                lot.size,
                count,
                partOf(account.role),
                new Profile.Place(Phase.NONE, owner, account.line(), purpose, ""),
                shape);
    }

    /** Until {@link #stopFollowing}, a booked storage that is freed can be found by its address. */
    public void follow() {
        ledger.inventory = this;
    }

    public void stopFollowing() {
        ledger.inventory = null;
    }

    void freed(Entry entry, Account.Lot lot) {
        long left = inBulk.getOrDefault(lot, 0L);
        if (left > 0
                && entry.born <= interval
                && byAddress.putIfAbsent(entry.address, storageOf(lot, 1, List.of())) == null) {
            inBulk.put(lot, left - 1);
        }
    }

    /** What is at the address now, for an inventory that has just been taken. */
    public @Nullable Storage find(long address) {
        Entry payer = ledger.storages.payerOf(address);
        return payer == null ? byAddress.get(address) : storageOf(Storages.lotOf(payer), 1, List.of());
    }

    public @Nullable Storage remove(long address) {
        return byAddress.remove(address);
    }

    public List<Storage> storages() {
        List<Storage> all = new ArrayList<>(byAddress.values());
        inBulk.forEach((lot, count) -> all.add(storageOf(lot, count, List.of())));
        all.removeIf(storage -> storage.count == 0 || storage.bytes == 0);
        return all;
    }

    /** The addresses of the storages that young arrays have, and nothing else in libtorch does. */
    public static Set<Long> heldOnlyByArrays(OpenArrays open, ExactAllocators allocators, int device) {
        Map<Long, List<References>> handles = new HashMap<>();
        open.table().forEachYoung(array -> {
            if (array.device == device) {
                handles.computeIfAbsent(allocators.address(array), address -> new ArrayList<>())
                        .add(allocators.references(array.handle));
            }
        });
        handles.values().removeIf(References::areHeldElsewhere);
        return handles.keySet();
    }
}
