package dev.headroom.rules.leak;

import dev.headroom.ledger.AccountDetails;
import dev.headroom.ledger.AccountDetails.Use;
import dev.headroom.ledger.Balance;
import dev.headroom.ledger.Reach;
import dev.headroom.ledger.Role;
import dev.headroom.plan.HeldOffers;
import dev.headroom.rules.core.Draft;
import dev.headroom.support.Sizes;
import dev.headroom.trace.Census;
import dev.headroom.trace.Census.How;
import dev.headroom.trace.Cure;
import dev.headroom.trace.RuleNames;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * In words: what piles up, and what to change.
 *
 * @param item what the things are called, where they can be counted
 * @param isDjls whether DJL made the fault, so that nothing in the program refers to what piles up
 * @param isCurable whether cure=leaks would free it
 */
record LeakAdvice(
        List<String> lines,
        String item,
        String what,
        String fix,
        boolean isDjls,
        boolean isCurable,
        List<String> stack) {
    private static final String SCOPE = "try (NDScope scope = new NDScope()) { ... }";
    private static final String WHEN_DONE =
            "close each result once nothing needs it, the intermediate ones too; if the next step uses one, close the old one as you replace it";
    private static final String WHEN_DROPPED =
            "close each one as you drop or replace it, and no sooner, since later steps use it";
    private static final String IN_A_TRANSLATOR =
            ". In a Translator, result.attach(ctx.getNDManager()) closes a result that no later request uses, and all that is then computed from it, with the request";
    private static final String HOW_TO_PROVE =
            ". To find out, run java -jar headroom.jar snapshot PID --prove, which stops the JVM while it walks the heap";

    /** These are meant to outlive the steps, or like a batch to be closed by the user. */
    static final Set<String> RESOURCES = Set.of("batch", "model", "trainer", "predictor");

    private static final int MODELS_NAMED = 3;

    LeakAdvice(List<String> lines, String item, String what, String fix) {
        this(lines, item, what, fix, false, false, List.of());
    }

    Draft draft(String rule, String device, String subject) {
        Draft draft =
                new Draft(rule, device, subject).at(lines, what).stack(stack).fix(fix);
        return isCurable && rule.equals(RuleNames.LEAK) ? draft.curedBy(Cure.LEAKS) : draft;
    }

    static LeakAdvice of(AccountDetails held, Reach reach, GrowthRate rate) {
        String manager = held.place().name();
        String item = held.role() == Role.WRAPPER
                ? "IValue"
                : held.role() != Role.MANAGER ? "array" : RESOURCES.contains(manager) ? manager : "manager";
        String things = held.role() == Role.WRAPPER ? "IValues" : rate.countEach(Increment::items, item);
        LeakAdvice fault = fault(held, item, things, rate);
        String where = (held.source().lines().isEmpty() ? "at a line that is unknown, " : "") + models(held);
        AccountDetails.Example view = held.example();
        boolean pins = view.bytes() > 0
                && 2 * view.bytes() <= view.storage()
                && 2 * view.bytes() * rate.total().items() <= rate.total().bytes();
        String pinned = !pins || held.role() == Role.MANAGER
                ? ""
                : "; each is a view of " + Sizes.format(view.bytes()) + " that pins a storage of "
                        + Sizes.format(view.storage());
        if (reach == Reach.GARBAGE || (reach == Reach.UNKNOWN && held.role() == Role.REPLACED)) {
            return new LeakAdvice(
                    fault.lines,
                    item,
                    where
                            + fault.what
                            + pinned
                            + (fault.isDjls
                                    ? ""
                                    : held.use() == Use.LATER
                                            ? "; the program drops the older ones without closing them"
                                            : "; the program can no longer reach them"),
                    fault.fix,
                    false,
                    reach == Reach.GARBAGE && held.isCurable(),
                    fault.stack);
        }
        String keeper = held.retainedBy().isEmpty() ? "the program" : held.retainedBy();
        String what = reach == Reach.KEPT
                ? where + things + shape(held) + ", kept by " + keeper + pinned
                : where + fault.what + pinned + "; whether the program still uses them is unknown"
                        + (rate.total().bytes() > 0 || held.role() == Role.WRAPPER ? HOW_TO_PROVE : "");
        if (!pinned.isEmpty()) {
            return fault.saying(what, "keep a duplicate() of the view, which has a storage of its own size");
        }
        return fault.saying(
                what,
                reach == Reach.KEPT
                        ? "if this will not stop by itself, put a bound on what is kept, and free what that evicts"
                        : "if they are kept on purpose, put a bound on them; if not, " + fault.fix);
    }

    static LeakAdvice ofRegrown(AccountDetails held) {
        return new LeakAdvice(
                held.source().lines(),
                "",
                models(held) + "one array is replaced by an ever larger one",
                "if this will not stop by itself, put a bound on its size");
    }

    /** For the heap and the native memory that many small arrays take. The line is that of the most. */
    static LeakAdvice ofOpenArrays(GrowthContext context) {
        return new LeakAdvice(
                AccountGroup.in(context.reading().ledger().accounts()).stream()
                        .max(Comparator.comparingLong(
                                group -> group.sum(Balance::open).handles()))
                        .map(group -> context.evidence()
                                .describe(group.ids())
                                .source()
                                .lines())
                        .orElse(List.of()),
                "",
                "so many arrays and managers are left open that their own objects fill the memory",
                "close them, or open them on a manager that closes with the step");
    }

    private LeakAdvice saying(String otherWhat, String otherFix) {
        return new LeakAdvice(lines, item, otherWhat, otherFix, false, false, stack);
    }

    private LeakAdvice blamingDjl(String things, String fault, String workaround) {
        return new LeakAdvice(lines, item, things + ". This is DJL's fault: " + fault, workaround, true, false, stack);
    }

    /** What to say if it is garbage. */
    private static LeakAdvice fault(AccountDetails held, String item, String things, GrowthRate rate) {
        LeakAdvice blank = new LeakAdvice(
                held.source().lines(), item, "", "", false, false, held.source().stack());
        return switch (held.role()) {
            case OPTIMIZER_STATE ->
                blank.blamingDjl(
                        "optimizer state that outlives its trainer",
                        "it detaches the state and never closes it",
                        HeldOffers.SCOPE_EACH_TRAINER);
            case REPLACED ->
                blank.blamingDjl(
                        "parameters that a later load replaced",
                        "it leaves them on the model's manager",
                        "call model.getBlock().clear() before each load");
            case DETACHED ->
                blank.saying(
                        things + shape(held) + ", detached and never closed",
                        (held.use() == Use.LATER ? WHEN_DROPPED : "close it when you are done with it")
                                + ": no manager and no collection frees a detached array");
            case WRAPPER ->
                isFromDjl(held)
                        ? blank.blamingDjl(
                                things + " that " + held.source().call() + " leaves open",
                                "it does not close the parts of a tuple or list that it builds",
                                "build the inputs as IValues yourself, pass them to PtSymbolBlock.forward, and close each of them")
                        : blank.saying(
                                things + " that are never closed, and each holds its tensors",
                                "close each IValue, best with try-with-resources: no manager and no collection does");
            case MANAGER -> unclosed(blank, held, things, rate);
            default ->
                blank.saying(
                        things + shape(held) + ", left on " + manager(held.place()), fixOfArrays(held, rate.unit()));
        };
    }

    /** Whatever would close an array with its step is advised only as far as the program is known to be done with it by then. */
    private static String fixOfArrays(AccountDetails held, Unit unit) {
        if (held.use() == Use.LATER) {
            return WHEN_DROPPED;
        }
        boolean brief = held.use() == Use.BRIEF;
        return switch (held.source().how()) {
            case MADE ->
                brief
                        ? onAManagerOfItsOwn(held)
                        : "if no later step uses it, " + onAManagerOfItsOwn(held)
                                + ". Or, if one does, close it and what is computed from it as you replace them";
            case ATTACHED, DETACHED -> brief ? "leave it on the batch's manager, or close it" : WHEN_DONE;
            case COMPUTED, COPIED ->
                whyItStays(held)
                        + (brief && canBeScoped(held)
                                ? "close each result when you are done with it, or put that line alone inside " + SCOPE
                                        + " and pass what is used after it to NDScope.unregister"
                                : WHEN_DONE)
                        + (unit == Unit.REQUEST ? IN_A_TRANSLATOR : "");
        };
    }

    /** What is computed from it goes to the same manager. */
    private static String onAManagerOfItsOwn(AccountDetails held) {
        return "create it on a manager that closes with the step or request: try (NDManager step = manager.newSubManager()) { step."
                + methodOf(held) + "(...) ... }";
    }

    private static String whyItStays(AccountDetails held) {
        return held.source().how() == How.COMPUTED && held.source().call().matches("\\w*NDArray\\.\\w+")
                ? "the result of " + methodOf(held)
                        + " goes to the manager of the array that it is called on, which stays open, so "
                : "";
    }

    private static String methodOf(AccountDetails held) {
        return held.source().call().substring(held.source().call().indexOf('.') + 1);
    }

    /** A call of a block, a trainer or an optimizer may make parameters or optimizer state, which a scope would free. */
    private static boolean canBeScoped(AccountDetails held) {
        return held.source().lines().size() == 1
                && held.source().callsOfLine().stream()
                        .allMatch(call -> call.matches("\\w*ND(Array|Manager|List)\\w*\\..*"));
    }

    private static boolean isFromDjl(AccountDetails held) {
        return !held.source().lines().isEmpty() && held.source().how() != How.MADE;
    }

    private static LeakAdvice unclosed(LeakAdvice blank, AccountDetails held, String things, GrowthRate rate) {
        // Splitting a batch gives each copy a manager that is named like the batch's own, which must stay open.
        boolean ofSplit = held.source().call().matches("Batch\\.split|EasyTrain\\.\\w+Batch")
                && held.place().name().equals("batch");
        if (!ofSplit && (!held.place().name().equals(Census.Family.UNNAMED) || !isFromDjl(held))) {
            return blank.saying(
                    things + ", opened and never closed"
                            + (blank.item.equals("model")
                                    ? ""
                                    : " (" + Census.Family.readable(held.place().path()) + ")"),
                    !blank.item.equals("batch")
                            ? "close each one once you are done with it: with try-with-resources, or as you replace it if it lives on"
                            : held.use() == Use.LATER
                                    ? WHEN_DROPPED
                                    : "call batch.close() on every path through the loop, also after an exception or a continue: put the loop's body inside try (batch) { ... }");
        }
        String call = held.source().call();
        if (rate.total().bytes() == 0) {
            return blank.blamingDjl(
                    things + " that " + call + " opens and leaves empty",
                    "it keeps each until its parent closes",
                    "none in your code; each takes about 1 KiB of heap, so a very long run needs that much more -Xmx");
        }
        return blank.blamingDjl(
                rate.countEach(Increment::items, "copy") + " of a long-lived tensor",
                "it keeps each until the tensor's manager closes",
                fixOfCopies(held));
    }

    /** A scope is safe only around a call that returns Java data. */
    private static String fixOfCopies(AccountDetails held) {
        if (held.source().call().endsWith(".toDevice")) {
            return "close each copy when you are done with it";
        }
        return held.source().how() == How.COPIED
                ? "put that call alone inside " + SCOPE + ", which frees the copy"
                : "move the tensor once to the device where that call needs it, and pass the moved one";
    }

    private static String shape(AccountDetails held) {
        String tensor = held.example().tensor();
        return tensor.isEmpty() || held.role() == Role.MANAGER
                ? ""
                : (held.source().lines().size() <= 1 ? " of " : ", such as ") + tensor;
    }

    private static String manager(AccountDetails.Place place) {
        return switch (place.name()) {
            case "model", "trainer", "predictor" -> "the " + place.name() + "'s manager";
            case "system" -> "DJL's system manager, where results of detached arrays go";
            case Census.Family.UNNAMED ->
                place.opened().isEmpty() ? "a long-lived NDManager" : "the NDManager created at " + place.opened();
            default -> "the manager \"" + place.name() + "\"";
        };
    }

    private static String models(AccountDetails held) {
        List<String> names = held.place().models();
        String first = names.stream()
                .limit(MODELS_NAMED)
                .map(name -> "\"" + name + "\"")
                .collect(Collectors.joining(", "));
        return names.isEmpty()
                ? ""
                : "in " + (names.size() == 1 ? "the model " : "the models ") + first
                        + (names.size() > MODELS_NAMED ? " and " + (names.size() - MODELS_NAMED) + " more" : "") + ", ";
    }
}
