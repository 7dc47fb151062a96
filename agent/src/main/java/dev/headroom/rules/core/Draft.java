package dev.headroom.rules.core;

import dev.headroom.trace.Cure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Run;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A finding before it has an id. One cause has one subject, however often it is drafted. */
public final class Draft {
    private static final int MAX_SITES = 5;

    final String rule;
    final String device;
    final String subject;
    private Finding.Level level = Finding.Level.WARN;
    private long bytes;
    private long fullAtStep;
    private String fullAtKind = "";
    private List<String> stack = List.of();
    private String cause = "";
    private List<String> sites = List.of();
    private String message = "";
    private String detail = "";
    private String fix = "";

    private long needs;
    private List<Remedy> remedies = List.of();
    private @Nullable Cure cure;
    boolean isRelieved;

    public Draft(String rule, String device, String subject) {
        this.rule = rule;
        this.device = device;
        this.subject = subject;
    }

    public Draft warnIf(boolean costly) {
        level = costly ? Finding.Level.WARN : Finding.Level.NOTE;
        return this;
    }

    public Draft says(long cost, String text) {
        bytes = cost;
        message = text;
        return this;
    }

    public Draft at(List<String> lines) {
        return at(lines, "");
    }

    public Draft at(List<String> lines, String whatHappensThere) {
        sites = lines.stream().distinct().limit(MAX_SITES).toList();
        detail = whatHappensThere;
        return this;
    }

    public Draft fix(String text) {
        fix = text;
        return this;
    }

    public Draft remedies(long capacityNeeded, List<Remedy> ranked) {
        needs = capacityNeeded;
        remedies = ranked;
        return this;
    }

    public Draft curedBy(Cure remedy) {
        cure = remedy;
        return this;
    }

    public Draft relieved() {
        isRelieved = true;
        return this;
    }

    /** Of the first site, where the line alone would not tell which of its callers is to blame. */
    public Draft stack(List<String> frames) {
        stack = frames;
        return this;
    }

    public Draft fullAtStep(long step, String kind) {
        fullAtStep = step;
        fullAtKind = kind;
        return this;
    }

    public Draft cause(String name) {
        cause = name;
        return this;
    }

    boolean isWarning() {
        return level == Finding.Level.WARN;
    }

    Finding toFinding(long id, long step, long time, Run run, Function<String, List<String>> stacks) {
        return new Finding(
                id,
                rule,
                level,
                step,
                time,
                device,
                bytes,
                fullAtStep,
                cause,
                sites,
                message,
                detail,
                cure == null ? fix : cure.offer(fix, run),
                false,
                needs,
                remedies,
                stack.isEmpty() && !sites.isEmpty() ? stacks.apply(sites.get(0)) : stack,
                fullAtKind);
    }
}
