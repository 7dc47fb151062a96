package dev.headroom.ledger;

import dev.headroom.probe.Framework;
import dev.headroom.probe.Reachability;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The accounts that a heap walk is to judge. A walk that also noted each array of a large dataset would run out of time, so
 * beside one it looks only for the arrays that bear on these.
 */
public final class Suspects {
    /** Noting this many takes about a seventh of the default pause. */
    private static final int MANY = 32_768;

    private final Ledger ledger;
    private final Set<Account> accounts;

    /** {@code leaders} are indexes, and those that follow them are suspects too. */
    public Suspects(Ledger ledger, List<Integer> leaders) {
        this.ledger = ledger;
        accounts = ledger.accounts.all.stream()
                .filter(account -> account.handles > 0 && leaders.contains(account.leader.id))
                .collect(Collectors.toSet());
    }

    /** Empty if a walk is switched off or would take too long. */
    public Optional<Proof> prove(Reachability reachability) {
        return areFewAmongMany()
                ? reachability.askAbout(this::arrays).map(reached -> new Proof(ledger, reached, accounts))
                : reachability.ask().map(reached -> new Proof(ledger, reached, ledger.accounts.all));
    }

    /** Only an array on a manager can be looked up. Garbage costs a walk nothing, since it never comes to it. */
    private boolean areFewAmongMany() {
        long suspects = accounts.stream().mapToLong(account -> account.handles).sum();
        long others = ledger.accounts.all.stream()
                .filter(account -> !accounts.contains(account) && account.reach() != Reach.GARBAGE)
                .mapToLong(account -> account.handles)
                .sum();
        return suspects > 0
                && suspects < MANY
                && others > MANY
                && accounts.stream().allMatch(account -> account.role == Role.ARRAY);
    }

    /** Empty if one that could keep a suspect's memory is on no manager, as a detached view is not. */
    private Optional<Object[]> arrays() {
        ledger.update();
        Set<Long> needed = new HashSet<>();
        Set<Long> young = new HashSet<>();
        Set<Object> managers = Collections.newSetFromMap(new IdentityHashMap<>());
        ledger.arrays.table().forEach(entry -> {
            if (isSuspect(entry) || (!entry.pays && isSuspect(ledger.payerOf(entry)))) {
                needed.add(entry.handle);
                managers.add(Objects.requireNonNullElseGet(entry.manager, ledger.arrays.framework::rootManager));
            } else if (entry.lot == null) {
                // Proof tells by these whether a manager's arrays are used in later steps.
                young.add(entry.handle);
            }
        });
        List<Object> arrays = new ArrayList<>();
        Framework framework = ledger.arrays.framework;
        for (Object manager : managers) {
            framework.forEachResource(manager, below -> {}, array -> {
                Long handle = framework.handle(array);
                if (needed.remove(handle) || young.remove(handle)) {
                    arrays.add(array);
                }
            });
        }
        return needed.isEmpty() ? Optional.of(arrays.toArray()) : Optional.empty();
    }

    private boolean isSuspect(@Nullable Entry entry) {
        return entry != null && entry.lot != null && accounts.contains(entry.lot.account);
    }
}
