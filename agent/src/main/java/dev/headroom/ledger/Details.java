package dev.headroom.ledger;

import dev.headroom.ledger.AccountDetails.Example;
import dev.headroom.ledger.AccountDetails.Use;
import dev.headroom.sites.Origin;
import dev.headroom.trace.Census;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Describes an account and those that follow it. */
public final class Details {
    private Details() {}

    /** {@code ids} has the leader's first. */
    public static AccountDetails of(Ledger ledger, List<Integer> ids) {
        List<Account> members = ids.stream().map(ledger.accounts.all::get).toList();
        Account leader = firstToMend(members);
        Origin origin = leader.origin;
        Origin opened = leader.manager.origin;
        return new AccountDetails(
                leader.role,
                useOf(members),
                leader.retainedBy,
                ledger.arrays.retention().isCurable(members),
                new AccountDetails.Source(
                        linesOf(leader, members),
                        origin == null ? Census.How.COMPUTED : origin.how(),
                        origin == null ? "" : origin.call(),
                        origin == null ? Set.of() : ledger.arrays.stacks.callsBeside(origin),
                        origin == null ? List.of() : origin.callers()),
                new AccountDetails.Place(
                        leader.family.name,
                        leader.family.path,
                        opened == null ? "" : opened.line(),
                        leader.manager.since,
                        modelsOf(members)),
                leader.role.isArray()
                        ? leader.example()
                                .map(array -> exampleOf(array, ledger.arrays))
                                .orElse(Example.NONE)
                        : Example.NONE);
    }

    /**
     * Moving the start of a chain to a step's manager frees all of it. If later steps use some of it, each line's garbage
     * has to be closed by itself, so a line that has most of it goes first.
     */
    private static Account firstToMend(List<Account> members) {
        Account leader = members.get(0);
        if (leader.role != Role.ARRAY || leader.reach() != Reach.GARBAGE || useOf(members) != Use.LATER) {
            return leader;
        }
        long all =
                members.stream().mapToLong(member -> member.uncured().weight()).sum();
        return members.stream()
                .filter(member ->
                        member.role == Role.ARRAY && 2 * member.uncured().weight() > all)
                .findFirst()
                .orElse(leader);
    }

    private static Use useOf(List<Account> members) {
        Account leader = members.get(0);
        return members.stream().anyMatch(member -> member.role == leader.role && member.proof.use() == Use.LATER)
                ? Use.LATER
                : leader.proof.use();
    }

    /** Unclosed managers stand for all that is on them. */
    private static List<String> linesOf(Account leader, List<Account> members) {
        Stream<Account> asTheyRan = members.stream()
                .filter(member -> member.owner == null)
                .sorted(Comparator.comparingInt(member -> member.origin == null ? 0 : member.origin.order()));
        return Origin.lines(Stream.concat(Stream.of(leader), asTheyRan)
                .map(member -> member.origin)
                .toArray(Origin[]::new));
    }

    private static List<String> modelsOf(List<Account> members) {
        Map<String, Long> weights = new TreeMap<>();
        for (Account member : members) {
            for (Account.Lot lot : member.lots.values()) {
                if (lot.model != null) {
                    weights.merge(lot.model.name(), lot.payers * lot.size + lot.count, Long::sum);
                }
            }
        }
        return weights.keySet().stream()
                .sorted(Comparator.comparing(weights::get).reversed())
                .toList();
    }

    private static Example exampleOf(Entry array, OpenArrays open) {
        return new Example(
                open.describe(array.handle, array.serial),
                open.nominalBytes(array.handle, array.serial),
                array.pays ? Storages.lotOf(array).size : 0);
    }
}
