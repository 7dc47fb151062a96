package dev.headroom.ledger;

import dev.headroom.probe.Allocators;
import dev.headroom.sites.Origin;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Running totals of what has outlived an interval, for one role, family of managers, device and line. */
final class Account {
    final int id;
    final Role role;
    final ManagerFamily family;
    final int device;

    /** Null where the line is unknown. Of a line's calls, the one that ran first. */
    volatile @Nullable Origin origin;

    /** The account of what these came with and would close with, such as the unclosed managers that they lie on. */
    final @Nullable Account owner;

    final Map<Object, Lot> lots = new HashMap<>();

    long bytes;
    long handles;
    Amount cured = Amount.NONE;

    /** An array that each step replaces by a larger one, as concat does, never gets old. So it counts for one interval. */
    Amount replaced = Amount.NONE;

    Amount lastReplaced = Amount.NONE;

    /** The weight of those whose line is one of several that it may have been. */
    long doubtful;

    long firstArrival = -1;
    long latestArrival;

    /** How many sweeps there had been when the first of what it holds arrived. */
    int sweepsBefore;

    /** What the latest arrival lies on, or is. */
    ManagerEntry manager;

    Proof.Result proof = Proof.Result.NONE;
    String retainedBy = "";
    Account leader = this;

    private @Nullable Lot latestLot;
    private @Nullable Balance latestBalance;

    /** The entries that are alike in size and model, which saves each of them the fields. */
    final class Lot {
        final Account account = Account.this;
        final long size;
        final LoadedModels.@Nullable Loaded model;
        final boolean isDoubtful;
        long count;
        long payers;

        /** The latest, and one with bytes of its own if there is any. */
        Entry example;

        private Lot(Entry first, LoadedModels.@Nullable Loaded model, boolean isDoubtful) {
            size = first.bytes;
            example = first;
            this.model = model;
            this.isDoubtful = isDoubtful;
        }

        private Object key() {
            return Arrays.asList(size, model, isDoubtful);
        }

        void charge(int sign) {
            payers += sign;
            bytes += sign * size;
            doubtful += isDoubtful ? sign * size : 0;
            if (model != null && role != Role.GRADIENT) {
                model.booked += sign * size;
            }
        }

        void count(int sign) {
            count += sign;
            handles += (long) sign * role.handles();
            doubtful += isDoubtful ? sign * Amount.HANDLE_BYTES * role.handles() : 0;
            if (count == 0) {
                lots.remove(key());
            }
        }
    }

    Account(
            int id,
            Role role,
            ManagerFamily family,
            ManagerEntry manager,
            int device,
            @Nullable Origin origin,
            @Nullable Account owner) {
        this.id = id;
        this.role = role;
        this.family = family;
        this.manager = manager;
        this.device = device;
        this.origin = origin;
        this.owner = owner;
    }

    Lot lotFor(Entry entry, LoadedModels.@Nullable Loaded model, boolean isDoubtful) {
        Lot lot = latestLot;
        if (lot == null
                || lot.count == 0
                || lot.size != entry.bytes
                || lot.model != model
                || lot.isDoubtful != isDoubtful) {
            Lot fresh = new Lot(entry, model, isDoubtful);
            lot = lots.computeIfAbsent(fresh.key(), key -> fresh);
            latestLot = lot;
        }
        return lot;
    }

    /** The largest of the latest that are still open and have bytes of their own. */
    Optional<Entry> example() {
        return lots.values().stream()
                .map(lot -> lot.example)
                .filter(entry -> entry.lot != null)
                .max(Comparator.<Entry, Boolean>comparing(entry -> entry.pays)
                        .thenComparingInt(entry -> entry.born)
                        .thenComparingLong(entry -> entry.bytes));
    }

    String line() {
        Origin first = origin;
        return first == null ? "" : first.line();
    }

    Amount open() {
        return new Amount(bytes, handles);
    }

    Amount uncured() {
        return open().plus(cured);
    }

    /** What a sweep has freed was garbage, whether or not the heap has been walked. */
    Reach reach() {
        return cured.weight() > proof.kept() ? Reach.GARBAGE : proof.reach();
    }

    /** The rules keep many of these, so one that has not changed is shared. */
    Balance balance() {
        Balance last = latestBalance;
        Amount open = open().plus(lastReplaced);
        if (last == null
                || last.leader() != leader.id
                || last.arrivedAt() != latestArrival
                || last.open().weight() != open.weight()
                || last.cured().weight() != cured.weight()
                || last.reach() != reach()
                || last.proven().weight() != proof.held().weight()) {
            last = new Balance(
                    leader.id,
                    role,
                    Allocators.name(device),
                    open,
                    cured,
                    latestArrival,
                    reach(),
                    proof.held(),
                    proof.keptShare());
            latestBalance = last;
        }
        return last;
    }
}
