package dev.headroom.ledger;

import dev.headroom.probe.Reachability;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Gives accounts the answer of one heap walk. It visits what was reached and not the garbage, which may be millions. */
public final class Proof {
    /** Enough to tell the collection that holds them all from a field of each of its items. */
    static final int SAMPLE = 32;

    /** What the program keeps of a line is its purpose, unless it drops more than this share beside it. */
    private static final double TOLERATED_GARBAGE = 0.25;

    private final Ledger ledger;
    private final Reachability.Reached reached;
    private final Map<Account, List<Entry>> kept = new HashMap<>();

    /** The key of what the walk found for each. */
    private final IdentityHashMap<Entry, Object> reachedBy;

    /** Those on which the walk reached a young array. */
    private final Set<ManagerEntry> inUse = new HashSet<>();

    /** {@code held} is all that the account had, cured or not, and {@code kept} the weight that was reached. */
    record Result(Reach reach, Amount held, long kept, AccountDetails.Use use) {
        static final Result NONE = new Result(Reach.UNKNOWN, Amount.NONE, 0, AccountDetails.Use.UNKNOWN);

        double keptShare() {
            return (double) kept / Math.max(1, held.weight());
        }
    }

    Proof(Ledger ledger, Reachability.Reached reached, Collection<Account> judged) {
        this.ledger = ledger;
        this.reached = reached;
        reachedBy = new IdentityHashMap<>(reached.keys().size());
        // What has closed is out of reach too, and yet no garbage.
        ledger.update();
        reached.keys().forEach(this::visit);
        for (Account account : judged) {
            if (account.handles > 0) {
                account.proof = judge(account, kept.getOrDefault(account, List.of()));
            }
        }
    }

    private void visit(Object key) {
        if (!(key instanceof Long handle)) {
            keep(ledger.managers.table.find(key), key);
            return;
        }
        ArrayTable.Stripe stripe = ledger.arrays.table().stripe(handle);
        synchronized (stripe) {
            Entry array = stripe.find(handle);
            if (array == null) {
                keep(ledger.arrays.wrappers.find(key), key);
            } else {
                visit(array, key);
            }
        }
    }

    private void visit(Entry array, Object key) {
        keep(array, key);
        // Closing an array frees nothing while the program uses a view of it.
        if (!array.pays) {
            keep(ledger.payerOf(array), key);
        }
        ManagerEntry manager = ledger.managers.entryOf(array.manager);
        if (array.lot == null && array.role == Role.ARRAY) {
            inUse.add(manager);
        }
        // Whoever has an array has its manager too.
        ledger.managers.place(manager, true);
        while (keep(manager, key)) {
            manager = manager.parent;
        }
    }

    /** Returns false if it was known to be kept. */
    private boolean keep(@Nullable Entry entry, Object key) {
        if (entry == null || reachedBy.putIfAbsent(entry, key) != null) {
            return false;
        }
        if (entry.lot != null) {
            kept.computeIfAbsent(entry.lot.account, account -> new ArrayList<>())
                    .add(entry);
        }
        return true;
    }

    /** Those whose line is in doubt may be another line's garbage, so the others decide. */
    private Result judge(Account account, List<Entry> entries) {
        long all = 0;
        long certain = 0;
        for (Entry entry : entries) {
            Account.Lot lot = Storages.lotOf(entry);
            long weight = Amount.HANDLE_BYTES + (entry.pays ? lot.size : 0);
            all += weight;
            certain += lot.isDoubtful ? 0 : weight;
        }
        Amount held = account.uncured();
        boolean isGarbage = account.doubtful < held.weight()
                ? held.weight() - account.doubtful - certain > TOLERATED_GARBAGE * certain
                : held.weight() - all > TOLERATED_GARBAGE * all;
        AccountDetails.Use use = all > 0
                ? AccountDetails.Use.LATER
                : inUse.contains(account.manager) ? AccountDetails.Use.UNKNOWN : AccountDetails.Use.BRIEF;
        return new Result(isGarbage ? Reach.GARBAGE : Reach.KEPT, held, all, use);
    }

    /**
     * Finds what keeps the first of these accounts that lacks a name, since each costs a second walk. If this pause has no
     * time for that, it returns another try.
     */
    public Optional<Runnable> name(List<Integer> wanted) {
        return wanted.stream()
                .map(ledger.accounts.all::get)
                .filter(account ->
                        account.reach() == Reach.KEPT && account.retainedBy.isEmpty() && kept.containsKey(account))
                .findFirst()
                .flatMap(account -> {
                    List<Object> sample = sampleOf(kept.getOrDefault(account, List.of()));
                    account.retainedBy = reached.keeperOf(sample);
                    return account.retainedBy.isEmpty()
                            ? Optional.of(naming(account, reached.laterKeeperOf(sample)))
                            : Optional.empty();
                });
    }

    private static Runnable naming(Account account, Supplier<String> keeper) {
        return () -> account.retainedBy = keeper.get();
    }

    /** From the later half, since a one-off load may share the line. */
    private List<Object> sampleOf(List<Entry> entries) {
        List<Entry> later = entries.stream()
                .sorted(Comparator.comparingInt(entry -> entry.born))
                .skip(entries.size() / 2)
                .toList();
        return IntStream.range(0, SAMPLE)
                .mapToObj(i -> later.get((int) ((long) i * later.size() / SAMPLE)))
                .map(reachedBy::get)
                .toList();
    }
}
