package dev.headroom.ledger;

import dev.headroom.probe.Allocators;
import dev.headroom.sites.SiteTotals;
import dev.headroom.trace.Census;
import dev.headroom.trace.Census.Keeper;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** What is open, in the terms of a {@link Census}. */
public final class Owners {
    private static final int LARGEST = 10;

    private final Ledger ledger;
    private final Map<List<?>, Holder> holders = new LinkedHashMap<>();
    private final Map<ManagerFamily, SiteTotals> families = new LinkedHashMap<>();
    private final Map<List<?>, Alike> alike = new LinkedHashMap<>();
    private final long[] gradients = new long[Allocators.MAX_DEVICES];

    private static final class Holder {
        final Keeper keeper;
        final String manager;
        final int device;
        final SiteTotals sites = new SiteTotals();
        long settled;
        long underWay;

        Holder(Keeper keeper, String manager, int device) {
            this.keeper = keeper;
            this.manager = manager;
            this.device = device;
        }
    }

    /** Storages of one holder, size and line. */
    private record Alike(Holder holder, long bytes, String line, Supplier<String> tensor, long count) {}

    public Owners(Holdings holdings) {
        ledger = holdings.ledger;
        sitesOf(ledger.managers.root()).add(null, 1, 0, 0, () -> "");
        for (Account account : ledger.accounts.all) {
            account.lots.values().forEach(this::add);
        }
        for (ManagerEntry manager : ledger.managers.table.young()) {
            sitesOf(manager).add(manager.origin, 1, 0, 0, () -> "");
        }
        holdings.young.forEach(this::add);
    }

    private SiteTotals sitesOf(ManagerEntry manager) {
        ledger.managers.place(manager, true);
        return families.computeIfAbsent(manager.family, family -> new SiteTotals());
    }

    private void add(Account.Lot lot) {
        Account account = lot.account;
        long bytes = lot.payers * lot.size;
        if (account.role == Role.MANAGER) {
            families.computeIfAbsent(account.family, family -> new SiteTotals())
                    .add(account.origin, lot.count, 0, 0, () -> "");
        } else if (account.role == Role.GRADIENT) {
            gradients[account.device] += bytes;
        } else if (account.role.isArray()) {
            Holder holder = holderOf(account.role, account.family, account.device);
            Supplier<String> tensor = () -> ledger.arrays.describe(lot.example.handle, lot.example.serial);
            holder.sites.add(account.origin, lot.count, bytes, Math.min(bytes, lot.size), tensor);
            holder.settled += bytes;
            add(new Alike(holder, lot.size, account.line(), tensor, lot.payers));
        }
    }

    private void add(YoungArray array) {
        if (array.role() == Role.GRADIENT) {
            gradients[array.device()] += array.bytes();
            return;
        }
        ledger.managers.place(array.manager(), true);
        Holder holder = holderOf(array.role(), array.manager().family, array.device());
        Supplier<String> tensor = () -> ledger.arrays.describe(array.handle(), array.serial());
        holder.sites.add(array.origin(), 1, array.bytes(), array.bytes(), tensor);
        if (ledger.isUnderWay(array.born(), array.thread())) {
            holder.underWay++;
        } else if (array.born() < ledger.arrays.interval()) {
            holder.settled += array.bytes();
        }
        add(new Alike(holder, array.bytes(), array.line(), tensor, 1));
    }

    private void add(Alike more) {
        if (more.bytes > 0 && more.count > 0) {
            alike.merge(
                    List.of(more.holder, more.bytes, more.line),
                    more,
                    (first, later) ->
                            new Alike(first.holder, first.bytes, first.line, first.tensor, first.count + later.count));
        }
    }

    private Holder holderOf(Role role, ManagerFamily family, int device) {
        Keeper keeper =
                switch (role) {
                    case PARAMETER -> Keeper.PARAMETERS;
                    case OPTIMIZER_STATE -> Keeper.OPTIMIZER;
                    case REPLACED -> Keeper.REPLACED;
                    case SAVED_COPY -> Keeper.SAVE;
                    case DETACHED -> Keeper.DETACHED;
                    default -> Keeper.MANAGER;
                };
        String manager = role == Role.ARRAY || (role == Role.PARAMETER && family.depth > 0) ? family.path : "";
        return holders.computeIfAbsent(List.of(keeper, manager, device), key -> new Holder(keeper, manager, device));
    }

    public long bytes(int device, Keeper... keepers) {
        return holders.values().stream()
                .filter(holder -> holder.device == device && List.of(keepers).contains(holder.keeper))
                .mapToLong(holder -> holder.sites.bytes())
                .sum();
    }

    public long gradients(int device) {
        return gradients[device];
    }

    /** Parents come before their children. */
    public List<Census.Family> families() {
        return families.entrySet().stream()
                .sorted(Comparator.comparingInt(family -> family.getKey().depth))
                .map(family -> new Census.Family(
                        family.getKey().path,
                        family.getValue().count(),
                        family.getValue().toList()))
                .toList();
    }

    /** The largest first. */
    public List<Census.Holder> holders() {
        return holders.values().stream()
                .map(holder -> new Census.Holder(
                        holder.keeper,
                        holder.manager,
                        Allocators.name(holder.device),
                        holder.sites.bytes(),
                        holder.settled,
                        holder.sites.count(),
                        holder.underWay,
                        holder.sites.toList()))
                .sorted(Comparator.comparingLong(Census.Holder::bytes).reversed())
                .toList();
    }

    /** The largest tensors, and then the largest groups of equal ones. */
    public List<Census.LiveTensor> largest() {
        return Stream.<ToLongFunction<Alike>>of(each -> each.bytes, each -> each.bytes * each.count)
                .flatMap(size -> alike.values().stream()
                        .sorted(Comparator.comparingLong(size).reversed())
                        .limit(LARGEST))
                .distinct()
                .map(each -> new Census.LiveTensor(
                        Allocators.name(each.holder.device),
                        each.bytes,
                        each.count,
                        each.tensor.get(),
                        each.holder.keeper.describe(each.holder.manager),
                        each.line))
                .toList();
    }
}
