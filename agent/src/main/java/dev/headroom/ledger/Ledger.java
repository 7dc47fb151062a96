package dev.headroom.ledger;

import dev.headroom.probe.Allocators;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Books what has outlived an interval to an account, once, and strikes it when it closes. So bringing it up to date costs
 * what has changed, however much is open. For one thread at a time.
 */
public final class Ledger {
    final OpenArrays arrays;
    final Managers managers;
    final Allocators allocators;
    final Accounts accounts;
    final Storages storages = new Storages();
    final Gradients gradients;

    /** By thread, the interval from which on its things may belong to a request that is not over. */
    Map<Integer, Integer> underWaySince = Map.of();

    /** Hears of each storage that is freed. */
    @Nullable
    Inventory inventory;

    private Progress now = Progress.START;

    /** No gradient is read while {@code gradientsAreChanging}, since libtorch may be freeing it. */
    public Ledger(OpenArrays arrays, Allocators allocators, BooleanSupplier gradientsAreChanging) {
        this.arrays = arrays;
        this.allocators = allocators;
        managers = arrays.managers();
        accounts = new Accounts(arrays.lines);
        gradients = new Gradients(this, gradientsAreChanging);
    }

    public void endInterval(Progress progress, Map<Integer, Integer> underWay) {
        boolean hadBackward = progress.backwards() > now.backwards();
        now = progress;
        underWaySince = underWay;
        strikeClosed();
        for (ManagerEntry manager : managers.table.young()) {
            if (hasOutlived(manager)) {
                book(manager);
            }
        }
        for (Resource wrapper : arrays.wrappers.young()) {
            if (isOld(wrapper) && arrays.wrappers.settle(wrapper)) {
                enter(wrapper, Role.WRAPPER, managers.root(), null);
            }
        }
        if (hadBackward) {
            gradients.recheck();
        }
        arrays.table().settle(array -> isDue(array) && book(array));
        for (Account account : accounts.all) {
            account.lastReplaced = account.replaced;
            account.replaced = Amount.NONE;
        }
        arrays.beginInterval();
    }

    /** Takes in what has closed or moved, and lets nothing age. */
    public void update() {
        strikeClosed();
        gradients.recheck();
        arrays.table().settle(array -> (array.lot != null || isOfAModule(array)) && book(array));
    }

    private void strikeClosed() {
        managers.forgetPlaces();
        List<Entry> closed = arrays.table().takeDeparted();
        closed.stream().filter(array -> array.lot == null).forEach(this::bookLate);
        closed.forEach(this::close);
        arrays.wrappers.takeDeparted(this::close);
        managers.table.takeDeparted(this::close);
        for (Managers.LoadedModule module = managers.newModules.poll();
                module != null;
                module = managers.newModules.poll()) {
            book(module);
        }
    }

    private void close(Entry entry) {
        if (entry instanceof ManagerEntry manager && manager.lot != null) {
            manager.family.departed(arrays.interval() - manager.born);
            manager.modules.forEach(this::strike);
        }
        Account.Lot lot = entry.lot;
        gradients.forget(entry);
        boolean freed = strike(entry);
        if (entry.cured && lot != null) {
            lot.account.cured = lot.account.cured.plus(new Amount(freed ? lot.size : 0, 1));
        } else if (entry.wasLarge && lot != null && freed) {
            lot.account.replaced = lot.account.replaced.plus(new Amount(lot.size, 1));
        }
    }

    /** Returns whether that has freed its storage. */
    boolean strike(Entry entry) {
        Account.Lot lot = entry.lot;
        if (lot == null) {
            return false;
        }
        boolean freed = storages.release(entry);
        if (freed && inventory != null) {
            inventory.freed(entry, lot);
        }
        lot.count(-1);
        entry.lot = null;
        return freed;
    }

    private boolean isOld(Entry entry) {
        return entry.born < arrays.interval() && !isUnderWay(entry.born, entry.thread);
    }

    boolean isUnderWay(int born, int thread) {
        return !underWaySince.isEmpty() && born >= underWaySince.getOrDefault(thread, Integer.MAX_VALUE);
    }

    private boolean hasOutlived(ManagerEntry manager) {
        return manager.isBooked() || (isOld(manager) && !managers.waitsInAQueue(manager));
    }

    private boolean isDue(Entry array) {
        // What a load has replaced belongs to no step.
        if (array.role == Role.REPLACED || isOfAModule(array)) {
            return true;
        }
        return (array.lot != null || isOld(array))
                && managers.entryOf(array.manager).isBooked();
    }

    /** Its bytes are booked already, with the module. */
    private boolean isOfAModule(Entry array) {
        return array.role == Role.PARAMETER
                && !managers.entryOf(array.manager).modules.isEmpty();
    }

    private void book(ManagerEntry youngest) {
        for (ManagerEntry manager : managers.place(youngest, false)) {
            ManagerEntry parent = manager.parent;
            manager.head = takesAlong(parent) ? parent.head : manager;
            manager.bookedIn = arrays.interval();
            manager.since = now;
            manager.device = arrays.framework.deviceOfManager(manager.self);
            manager.family.arrived(arrays.interval());
            enter(manager, Role.MANAGER, manager, manager.head == manager ? null : accountOf(manager.head));
            if (!managers.table.settle(manager)) {
                close(manager);
            }
        }
    }

    /** Whether what comes onto the manager now is part of it: the manager has only just come, or is one of many. */
    private boolean takesAlong(ManagerEntry manager) {
        return manager.lot != null
                && (manager.bookedIn == arrays.interval()
                        || manager.head.family.isOneOfMany(arrays.interval() - manager.head.born, arrays.interval()));
    }

    private static @Nullable Account accountOf(ManagerEntry manager) {
        return manager.lot == null ? null : manager.lot.account;
    }

    private void book(Managers.LoadedModule loaded) {
        ManagerEntry manager = loaded.manager();
        if (!manager.isBooked()) {
            book(manager);
        }
        if (manager.lot != null) {
            Entry module = new Entry();
            module.role = Role.MODULE;
            module.device = loaded.device();
            module.bytes = loaded.bytes();
            enter(module, Role.MODULE, manager, accountOf(manager.head));
            manager.modules =
                    Stream.concat(Stream.of(module), manager.modules.stream()).toList();
        }
    }

    /** Under its stripe's monitor. One that is booked already has been moved, refilled or given another role. */
    private boolean book(Entry array) {
        ManagerEntry manager = managers.entryOf(array.manager);
        if (!manager.isBooked() && array.role != Role.REPLACED) {
            // It may only be on loan to a request's manager.
            gradients.follow(array);
            return false;
        }
        if (!manager.isBooked()) {
            book(manager);
        }
        long address = allocators.address(array);
        Account.Lot old = array.lot;
        if (old == null
                || old.account.role != array.currentRole()
                || old.account.family != manager.family
                || address != array.address) {
            strike(array);
            array.address = address;
            enter(array, manager);
            if (array.role == Role.PARAMETER && (old == null || old.account.role != Role.PARAMETER)) {
                takeOutOfModules(array, manager);
            }
        }
        gradients.follow(array);
        return true;
    }

    private void bookLate(Entry array) {
        ManagerEntry manager = array.manager == null ? managers.root() : managers.find(array.manager);
        if (manager != null && manager.isBooked() && (array.cured || !isUnderWay(array.born, array.thread))) {
            enter(array, manager);
        }
    }

    private void enter(Entry array, ManagerEntry manager) {
        Role role = array.currentRole();
        boolean isPartOfManager =
                role == Role.PARAMETER ? isOfFirstParameters(manager) : role == Role.ARRAY && takesAlong(manager);
        boolean isAnywhere = role == Role.OPTIMIZER_STATE || role == Role.SAVED_COPY;
        enter(array, role, isAnywhere ? managers.root() : manager, isPartOfManager ? accountOf(manager.head) : null);
    }

    /** A model's parameters may come long after its manager, and one by one. Any that come later still are piling up. */
    private boolean isOfFirstParameters(ManagerEntry manager) {
        boolean isFirst = manager.parametersIn < 0 || manager.parametersIn + 1 >= arrays.interval();
        manager.parametersIn = isFirst ? arrays.interval() : manager.parametersIn;
        return isFirst;
    }

    void enter(Entry entry, Role role, ManagerEntry manager, @Nullable Account owner) {
        Lines.Samples samples = owner == null && role != Role.SAVED_COPY
                ? arrays.lines.stayed(entry, manager.family, storages.payerOf(entry.address) != null)
                : null;
        Account account =
                accounts.find(role, manager, entry.device, samples == null ? entry.origin : samples.deal(), owner);
        account.manager = manager;
        account.firstArrival = account.firstArrival < 0 ? now.records() : account.firstArrival;
        account.sweepsBefore = account.handles == 0 ? arrays.retention().sweeps() : account.sweepsBefore;
        account.latestArrival = now.records();
        Account.Lot lot = account.lotFor(entry, manager.model(), samples != null && samples.haveSeveralLines());
        entry.lot = lot;
        lot.count(1);
        storages.claim(entry);
    }

    /** DJL makes arrays of a TorchScript module's parameters after the load, and their bytes must not count twice. */
    private void takeOutOfModules(Entry parameter, ManagerEntry manager) {
        for (Entry module : manager.modules) {
            if (module.device == parameter.device && parameter.pays && strike(module)) {
                module.bytes = Math.max(0, module.bytes - parameter.bytes);
                enter(module, Role.MODULE, manager, accountOf(manager.head));
                return;
            }
        }
    }

    /** The booked array that is charged with this one's storage. Under the stripe's monitor. */
    @Nullable
    Entry payerOf(Entry array) {
        return storages.payerOf(array.lot != null ? array.address : allocators.address(array));
    }

    public List<Balance> balances() {
        return accounts.balances();
    }

    public long bookedBytes(int device) {
        return storages.total(device);
    }

    public boolean hasWrappers() {
        return accounts.all.stream().anyMatch(account -> account.role == Role.WRAPPER && account.handles > 0);
    }
}
