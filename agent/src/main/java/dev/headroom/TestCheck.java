package dev.headroom;

import dev.headroom.recorder.TestWatch;
import dev.headroom.rules.core.Ignored;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Finding;
import dev.headroom.trace.RuleNames;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The agent's side of the JUnit extension, which calls it by reflection and so passes only the JDK's types. */
public final class TestCheck implements Supplier<List<String>> {
    private static final int LINES = 5;

    private final long maxPeak;
    private final boolean allowsOpenArrays;
    private final Ignored ignored;
    private List<Finding> earlier = List.of();
    private @Nullable Session session;
    private @Nullable TestWatch watch;

    private TestCheck(long maxPeak, boolean allowsOpenArrays, Ignored ignored) {
        this.maxPeak = maxPeak;
        this.allowsOpenArrays = allowsOpenArrays;
        this.ignored = ignored;
    }

    /**
     * Returns what ends the test and lists its faults, or null if the agent is not running.
     *
     * @throws IllegalArgumentException if the size or a rule is wrong
     */
    public static @Nullable Supplier<List<String>> begin(String maxPeak, boolean allowsOpenArrays, String[] ignore) {
        TestCheck check = new TestCheck(
                maxPeak.isEmpty() ? Long.MAX_VALUE : Sizes.parse(maxPeak),
                allowsOpenArrays,
                ignore.length == 0 ? Ignored.NONE : Ignored.parse(String.join("+", ignore)));
        return Agent.onceStarted(check::watch) ? check : null;
    }

    /** The test itself may be what starts the engine. */
    private synchronized void watch(Session started) {
        session = started;
        earlier = started.tally().standing();
        watch = started.recorder().watchTest();
    }

    @Override
    public List<String> get() {
        Agent.onceStarted(late -> {});
        return end();
    }

    private synchronized List<String> end() {
        if (watch == null || session == null) {
            return List.of();
        }
        TestWatch.Result result = watch.end();
        List<String> faults = new ArrayList<>();
        result.open().stream()
                .limit(allowsOpenArrays ? 0 : LINES)
                .forEach(group -> faults.add("left " + Text.count(group.arrays(), "array") + " open" + at(group.line())
                        + ": " + Sizes.format(group.bytes()) + ", such as " + group.example()));
        result.leaked().stream()
                .filter(share -> !allowsOpenArrays && !ignored.covers(RuleNames.LEAK, List.of(share.line())))
                .limit(LINES)
                .forEach(
                        share -> faults.add(
                                "leaked " + Text.count(share.count(), "array") + at(share.line()) + ": "
                                        + Sizes.format(share.bytes())
                                        + " that piled up with its requests or steps, until their model, trainer or predictor was closed"));
        if (result.peak().bytes() > maxPeak) {
            faults.add("raised " + result.peak().device() + " by "
                    + Sizes.format(result.peak().bytes()) + at(result.peak().line())
                    + ", which is over the stated peak of " + Sizes.format(maxPeak));
        }
        session.tally().standing().stream()
                .filter(finding -> finding.isWarning() && !ignored.test(finding) && isNew(finding))
                .forEach(finding ->
                        faults.add("got a warning: " + String.join(System.lineSeparator() + "    ", finding.lines())));
        return faults;
    }

    private boolean isNew(Finding finding) {
        return earlier.stream()
                .noneMatch(old -> old.id() == finding.id() && old.isWarning() && old.bytes() >= finding.bytes());
    }

    private static String at(String line) {
        return line.isEmpty() ? "" : " at " + line;
    }
}
