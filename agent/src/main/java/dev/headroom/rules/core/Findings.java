package dev.headroom.rules.core;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Text;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Forwards;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Gives each cause one finding, and restates it when it has grown by a sixteenth, gained a line or changed its fix. The log is stricter still. */
public final class Findings {
    /** A program cannot fill the log, or the agent's memory, with findings. */
    private static final int MAX_PER_RULE = 20;

    /** Nor the trace, with one that ends and resumes without end. It then stands there until the exit. */
    private static final int MAX_ENDS = 8;

    private final Run run;
    private final Consumer<TraceRecord> output;
    private final Consumer<Finding> live;
    private final Function<String, List<String>> stacks;
    private final List<Entry> standing = new ArrayList<>();
    private long lastId;
    private long step;
    private long time;
    private @Nullable Step latest;

    private static final class Entry {
        final String subject;
        Finding stated;
        Finding current;
        int ends;

        /** Whether a cure frees what it is about, so that it is the cause of nothing else. */
        boolean isRelieved;

        Entry(String subject, Finding finding) {
            this.subject = subject;
            stated = finding;
            current = finding;
        }
    }

    public Findings(
            Run run, Consumer<TraceRecord> output, Consumer<Finding> live, Function<String, List<String>> stacks) {
        this.stacks = stacks;
        this.run = run;
        this.output = output;
        this.live = live;
    }

    public void see(TraceRecord record) {
        if (record instanceof Step ended) {
            latest = ended;
            time = ended.time();
            step = ended.kind() == Kind.TRAIN ? ended.step() : step;
        } else if (record instanceof Forwards forwards) {
            time = forwards.time();
        } else if (record instanceof Checkpoint checkpoint) {
            time = checkpoint.time();
        } else if (record instanceof Failure failure) {
            time = failure.time();
        }
    }

    public Optional<Step> latestStep() {
        return Optional.ofNullable(latest);
    }

    public void report(Draft draft) {
        Entry entry = find(draft.rule, draft.device, draft.subject);
        if (entry == null) {
            if (makeRoom(draft)) {
                entry = new Entry(draft.subject, draft.toFinding(++lastId, step, time, run, stacks));
                entry.isRelieved = draft.isRelieved;
                standing.add(entry);
                output.accept(entry.stated);
            }
            return;
        }
        Finding earlier = entry.current;
        Finding finding = draft.toFinding(
                entry.stated.id(),
                step,
                time,
                run,
                line -> line.equals(Text.first(earlier.sites())) ? earlier.stack() : stacks.apply(line));
        if (finding.isMuchWorseThan(entry.current)
                || (finding.level() == entry.current.level() && finding.bytes() >= entry.current.bytes())) {
            entry.current = finding;
            entry.isRelieved = draft.isRelieved;
        }
        if (entry.current.isMuchWorseThan(entry.stated)
                || entry.current.bytes() - entry.stated.bytes() > Math.max(MIB, entry.stated.bytes() / 16)
                || (entry.stated.ended() && !entry.current.ended())
                || !entry.current.fix().equals(entry.stated.fix())
                || entry.current.sites().size() > entry.stated.sites().size()) {
            restate(entry);
        } else {
            live.accept(entry.current);
        }
    }

    /** States it anew, even if it has not grown. */
    public void repeat(Draft draft) {
        Entry entry = find(draft.rule, draft.device, draft.subject);
        if (entry == null) {
            report(draft);
        } else {
            entry.current = draft.toFinding(entry.stated.id(), step, time, run, stacks);
            restate(entry);
        }
    }

    /** What the finding is about has been freed. It stays on record, and a new report resumes it. */
    public void end(String rule, String device, String subject) {
        Entry entry = find(rule, device, subject);
        if (entry != null && !entry.current.ended()) {
            entry.current = entry.current.asEnded();
            if (++entry.ends <= MAX_ENDS) {
                restate(entry);
            } else {
                live.accept(entry.current);
            }
        }
    }

    public boolean hasAny(String rule, String device) {
        return standing.stream()
                .anyMatch(entry -> entry.current.rule().equals(rule)
                        && entry.current.device().equals(device));
    }

    /** Whether a finding of the rule has one of these lines. */
    public boolean names(String rule, List<String> lines) {
        return standing.stream()
                .anyMatch(entry -> entry.current.rule().equals(rule)
                        && !entry.current.ended()
                        && !Collections.disjoint(entry.current.sites(), lines));
    }

    private boolean makeRoom(Draft draft) {
        List<Entry> ofRule = standing.stream()
                .filter(other -> other.stated.rule().equals(draft.rule))
                .toList();
        if (ofRule.size() < MAX_PER_RULE) {
            return true;
        }
        Optional<Entry> least = ofRule.stream()
                .filter(other -> draft.isWarning() && !other.current.isWarning())
                .findFirst();
        least.ifPresent(note -> clear(draft.rule, note.stated.device(), note.subject, "a warning needed its place"));
        return least.isPresent();
    }

    public void clear(String rule, String device, String subject, String reason) {
        Entry entry = find(rule, device, subject);
        if (entry != null) {
            standing.remove(entry);
            output.accept(new Cleared(entry.stated.id(), step, time, reason));
        }
    }

    /** The bytes of the rule's costliest standing warning about the device, or -1 if it has none. */
    public long warnedBytes(String rule, String device) {
        Finding worst = worst(rule, device);
        return worst == null ? -1 : worst.bytes();
    }

    public @Nullable Finding worst(String rule, String device) {
        Finding worst = null;
        for (int i = 0; i < standing.size(); i++) {
            Finding finding = standing.get(i).current;
            if (finding.isWarning()
                    && !standing.get(i).isRelieved
                    && !finding.ended()
                    && finding.rule().equals(rule)
                    && finding.device().equals(device)
                    && (worst == null || finding.bytes() > worst.bytes())) {
                worst = finding;
            }
        }
        return worst;
    }

    public void restateAll() {
        for (Entry entry : standing) {
            if (!entry.current.equals(entry.stated)) {
                restate(entry);
            }
        }
    }

    private void restate(Entry entry) {
        entry.stated = entry.current;
        output.accept(entry.stated);
    }

    private @Nullable Entry find(String rule, String device, String subject) {
        for (Entry entry : standing) {
            if (entry.stated.rule().equals(rule)
                    && entry.stated.device().equals(device)
                    && entry.subject.equals(subject)) {
                return entry;
            }
        }
        return null;
    }
}
