package dev.headroom.rules.leak;

import static dev.headroom.rules.leak.LeakPolicy.INCREMENTS;
import static dev.headroom.rules.leak.LeakPolicy.LONGEST_BATCH;
import static dev.headroom.rules.leak.LeakPolicy.NOTABLE_BYTES;
import static dev.headroom.rules.leak.LeakPolicy.NOTABLE_HANDLES;
import static dev.headroom.rules.leak.LeakPolicy.PROVE_AGAIN;
import static dev.headroom.trace.RuleNames.HANDLE_LEAK;
import static dev.headroom.trace.RuleNames.LEAK;

import dev.headroom.ledger.AccountDetails;
import dev.headroom.ledger.Amount;
import dev.headroom.ledger.Balance;
import dev.headroom.ledger.Reach;
import dev.headroom.ledger.Role;
import dev.headroom.rules.leak.Verdict.Nature;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** An account and those on one device that follow it. Garbage is a fault, and what is kept is one only near the limit. */
record AccountGroup(String device, int leader, List<Integer> members, List<Balance> accounts) implements Subject {
    static Collection<AccountGroup> in(List<Balance> accounts) {
        Map<String, AccountGroup> groups = new LinkedHashMap<>();
        for (int id = 0; id < accounts.size(); id++) {
            Balance account = accounts.get(id);
            // A save's copies have a rule of their own.
            if (account.role() != Role.SAVED_COPY) {
                groups.computeIfAbsent(
                                nameOf(account.leader(), account.device()),
                                name -> new AccountGroup(
                                        account.device(), account.leader(), new ArrayList<>(), accounts))
                        .members
                        .add(id);
            }
        }
        return groups.values();
    }

    private static String nameOf(int leader, String device) {
        return leader + " on " + device;
    }

    String name() {
        return nameOf(leader, device);
    }

    Balance head() {
        return accounts.get(leader);
    }

    /** A walk for another account may have met one stray array here, which says nothing about what came later. */
    private Reach reach() {
        Amount proven = sum(Balance::proven);
        boolean isOutgrown = !isNotable(proven.bytes(), proven.handles())
                && sum(Balance::cured).handles() == 0
                && sum(Balance::uncured).weight() > 2 * proven.weight();
        return isOutgrown ? Reach.UNKNOWN : head().reach();
    }

    private static boolean isNotable(long bytes, long handles) {
        return bytes >= NOTABLE_BYTES || handles >= NOTABLE_HANDLES;
    }

    List<Integer> ids() {
        return Stream.concat(Stream.of(leader), members.stream()).distinct().toList();
    }

    Amount sum(Function<Balance, Amount> figure) {
        return sum(accounts, figure);
    }

    private Amount sum(List<Balance> balances, Function<Balance, Amount> figure) {
        Amount sum = Amount.NONE;
        for (int id : members) {
            sum = id < balances.size() ? sum.plus(figure.apply(balances.get(id))) : sum;
        }
        return sum;
    }

    /** With what the cure has freed, since the fault in the code stands. */
    @Override
    public Increment figureIn(Reading reading) {
        List<Balance> then = reading.ledger().accounts();
        Amount all = sum(then, Balance::uncured);
        long items = head().role() != Role.MANAGER
                ? all.handles()
                : leader < then.size() ? then.get(leader).open().handles() : 0;
        return new Increment(
                head().role() == Role.REPLACED ? reading.at() : reading.ledger().bookedUpTo(),
                all.bytes(),
                items,
                all.handles());
    }

    @Override
    public long arrivedAt(Reading reading) {
        return head().arrivedAt();
    }

    @Override
    public boolean mayBeNotable(long height) {
        return height >= NOTABLE_HANDLES * Amount.HANDLE_BYTES;
    }

    private boolean isLarge(GrowthRate rate, GrowthContext context) {
        return Room.on(device, context.reading()).isSmallFor(rate.total().bytes());
    }

    /** Large increments would fill the memory before there were enough of them, and a replaced model is waste at once. */
    private boolean isWorthJudging(GrowthRate rate, GrowthContext context) {
        int fewest = head().role() == Role.REPLACED ? 1 : isLarge(rate, context) ? 2 : INCREMENTS;
        return rate.increments().size() >= fewest
                && isNotable(rate.total().bytes(), rate.total().handles())
                && (head().role() != Role.MANAGER || rate.total().items() >= fewest);
    }

    /** The same few arrays make all of a long climb, so they are being replaced by ever larger ones. */
    private boolean isRegrown(GrowthRate rate) {
        return rate.increments().size() >= LONGEST_BATCH && rate.total().items() < INCREMENTS;
    }

    /** Garbage stays garbage. What is kept is asked about again as it grows, and a dataset or mere handles less often. */
    boolean wantsProof(GrowthRate rate, GrowthContext context) {
        if (!isWorthJudging(rate, context)
                || reach() == Reach.GARBAGE
                || rate.total().items() < 2) {
            return false;
        }
        long weight = sum(Balance::uncured).weight();
        long proven = sum(Balance::proven).weight();
        boolean isCheap = rate.isOutsideSteps() || rate.total().bytes() < NOTABLE_BYTES;
        return reach() == Reach.UNKNOWN
                || weight > proven * PROVE_AGAIN * (isCheap ? PROVE_AGAIN : 1)
                || (weight > proven && Room.on(device, context.reading()).isSmallFor(weight - proven));
    }

    boolean isUrgent(GrowthRate rate, GrowthContext context) {
        return context.failed() || isLarge(rate, context);
    }

    @Override
    public Optional<Verdict> judge(GrowthRate rate, Growth growth, boolean isStated, GrowthContext context) {
        if (!isWorthJudging(rate, context)) {
            return Optional.empty();
        }
        AccountDetails details = context.evidence().describe(ids());
        Reach reach = isRegrown(rate) ? Reach.KEPT : reach();
        Nature nature = natureOf(reach, rate, details);
        Amount held = sum(Balance::uncured);
        boolean isSwept =
                reach == Reach.GARBAGE && details.isCurable() && context.run().has(Cure.LEAKS);
        double share = isSwept ? 0 : (double) Math.max(1, sum(Balance::open).bytes()) / Math.max(1, held.bytes());
        Room room =
                Room.forArrays(device, rate, context.history(), context.run().directMax());
        boolean threatens = share > 0 && room.times(1 / share).isThreatenedBy(rate);
        boolean isLarge = isLarge(rate, context);
        boolean isExpected = nature == Nature.GROWTH
                ? (!threatens || growth.isAsFullAsEarlier()) && isExpected(rate, growth, isStated, context)
                : nature != Nature.FAULT && growth.falls() > 0 && !growth.isAboveEarlier();
        if (isExpected) {
            return Optional.empty();
        }
        boolean waits = !isStated && isWorthAWait(nature, rate, details, isLarge, context);
        LeakAdvice advice = isRegrown(rate) ? LeakAdvice.ofRegrown(details) : LeakAdvice.of(details, reach, rate);
        long bytes = reach == Reach.GARBAGE
                ? Math.min(rate.total().bytes(), held.bytes() - keptBytes())
                : (long) (share * rate.total().bytes());
        String mayClose = nature != Nature.GROWTH && mayStillClose(details, context)
                ? details.place().path() + " at " + details.place().opened()
                : "";
        if (rate.total().bytes() < 2 * Amount.HANDLE_BYTES * rate.total().handles() && !isLarge) {
            return Optional.of(
                    new Verdict(HANDLE_LEAK, nature, false, bytes, share, rate, room, mayClose, advice, waits));
        }
        boolean isSetUp = nature == Nature.SET_UP && context.now().steps() > 0;
        boolean warns = (nature == Nature.GROWTH || isSetUp)
                ? (context.failed() ? (threatens || isSetUp) : (threatens && !mayBeScratch(details, rate, context)))
                : (rate.recurs() || isLarge);
        if (warns && !waits) {
            context.evidence().recordAllocations(Leaks.class);
        }
        return Optional.of(new Verdict(LEAK, nature, warns, bytes, share, rate, room, mayClose, advice, waits))
                .filter(leak -> rate.total().bytes() >= NOTABLE_BYTES);
    }

    /** Replaced parameters need no proof. */
    private Nature natureOf(Reach reach, GrowthRate rate, AccountDetails details) {
        if (reach == Reach.KEPT || (reach == Reach.UNKNOWN && head().role() != Role.REPLACED)) {
            return Nature.GROWTH;
        }
        if (rate.isOutsideSteps() && head().role() != Role.REPLACED && head().role() != Role.MANAGER) {
            return Nature.SET_UP;
        }
        return LeakAdvice.RESOURCES.contains(details.place().name()) ? Nature.FAULT : Nature.SCOPED_FAULT;
    }

    private long keptBytes() {
        return (long) (head().keptShare() * sum(Balance::proven).bytes());
    }

    /** For what is kept, or not asked about. Adam keeps twice the parameters. */
    private boolean isExpected(GrowthRate rate, Growth growth, boolean isStated, GrowthContext context) {
        // It has been dealt the garbage of another line that makes arrays of the same size, and that has a finding.
        boolean isMostlyAnothers = reach() == Reach.KEPT && 2 * head().keptShare() < 1;
        return !rate.recurs()
                || rate.isOutsideSteps()
                || !(isStated || growth.isAboveEarlier())
                || (rate.total().items() < INCREMENTS && !isRegrown(rate))
                || isMostlyAnothers
                || (head().role() == Role.OPTIMIZER_STATE
                        && rate.total().bytes()
                                <= 3
                                        * context.reading()
                                                .ledger()
                                                .total(Role.PARAMETER)
                                                .bytes());
    }

    /** Whether it lies on a manager of the program's own that has not outlived an epoch. */
    private static boolean mayStillClose(AccountDetails details, GrowthContext context) {
        String manager = details.place().name();
        return details.role() == Role.ARRAY
                && !LeakAdvice.RESOURCES.contains(manager)
                && !manager.equals("system")
                && context.now().epochs() - details.place().since().epochs() < 2;
    }

    /** Between two steps a manager may fill a GPU for a moment on purpose. If that fails, there is a chance to say why. */
    private boolean mayBeScratch(AccountDetails details, GrowthRate rate, GrowthContext context) {
        return !device.equals(DeviceMemory.CPU)
                && rate.isOutsideSteps()
                && mayStillClose(details, context)
                && context.now().steps() > 0
                && context.now().steps() == details.place().since().steps();
    }

    private boolean isWorthAWait(
            Nature nature, GrowthRate rate, AccountDetails details, boolean isLarge, GrowthContext context) {
        boolean mayBeOneBatch = (mayStillClose(details, context) || nature == Nature.SET_UP)
                && context.now().steps() > 0
                && context.now().records() - rate.began().records() < (isLarge ? INCREMENTS : LONGEST_BATCH);
        return !context.failed()
                && (mayBeOneBatch
                        || (!isLarge
                                && context.isWorthAWait(
                                        device, rate, details.source().lines())));
    }
}
