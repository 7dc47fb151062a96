package dev.headroom.output;

import static dev.headroom.support.Sizes.KIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Models;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Pulse;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes a trace last for weeks. Once a run is past its start, steps are held back for a while, and of those only the last
 * and the ones with an extreme figure are passed on. Their numbers tell how many lay between. A new height is passed on with the
 * next flush, so a run that is killed for its memory has its last figures.
 */
final class Thinning implements RecordQueue.Handler {
    private static final long LIFETIME_MICROS = TimeUnit.DAYS.toMicros(28);

    /** About what is passed on each time. */
    private static final long BYTES_KEPT = 3 * KIB;

    private static final long LONGEST_HOLD_MICROS = TimeUnit.MINUTES.toMicros(1);

    /** A hold is at most this share of the run so far, so a short run keeps its detail. */
    private static final int HOLDS_IN_A_RUN = 1000;

    private static final int NEW_HEIGHT_SHARE = 128;
    private static final int MOST_HELD = 1024;

    private final RecordQueue.Handler target;
    private final long holdMicros;
    private final Heights passedOn = new Heights();
    private final BitSet kept = new BitSet();
    private List<Step> held = new ArrayList<>();
    private @Nullable Models models;
    private @Nullable Pulse pulse;
    private @Nullable Step latest;
    private boolean isPastTheStart;
    private boolean hasNewHeight;
    private long now;
    private long passedOnAt;

    /** {@code limit} is the trace's size. */
    Thinning(RecordQueue.Handler target, long limit) {
        this.target = target;
        holdMicros = Math.min(LONGEST_HOLD_MICROS, LIFETIME_MICROS / Math.max(1, limit / BYTES_KEPT));
    }

    @Override
    public void handle(TraceRecord record) {
        if (record instanceof Step step) {
            isPastTheStart |= step.step() > Step.WHOLE_STEPS;
            latest = step;
            now = step.time();
            pulse = null;
        }
        if (record instanceof Step step
                && step.step() > (step.kind() == Kind.TICK && isPastTheStart ? 0 : Step.WHOLE_STEPS)) {
            hasNewHeight |= passedOn.arePassedBy(step, NEW_HEIGHT_SHARE, MIB);
            held.add(step);
            held = held.size() < MOST_HELD ? held : extremes();
        } else if (isPastTheStart
                && record instanceof Models loaded
                && loaded.models().stream().noneMatch(Models.Model::unloaded)) {
            models = loaded;
        } else if (isPastTheStart && record instanceof Pulse sign && isIdle(sign)) {
            pulse = sign;
            now = sign.time();
        } else {
            passOn();
            target.handle(record);
        }
    }

    private boolean isIdle(Pulse sign) {
        return sign.phase() == Phase.NONE
                && latest != null
                && sign.host().rss() - latest.host().rss() <= latest.host().rss() / NEW_HEIGHT_SHARE;
    }

    private void passOn() {
        if (held.isEmpty() && models == null && pulse == null) {
            return;
        }
        List<TraceRecord> due = new ArrayList<>(extremes());
        held.forEach(passedOn::raiseTo);
        Stream.<@Nullable TraceRecord>of(models, pulse).filter(Objects::nonNull).forEach(due::add);
        held.clear();
        models = null;
        pulse = null;
        hasNewHeight = false;
        passedOnAt = now;
        due.forEach(target::handle);
    }

    private List<Step> extremes() {
        kept.clear();
        for (Kind kind : Kind.values()) {
            keepExtremes(kind);
        }
        return kept.stream().mapToObj(held::get).collect(Collectors.toCollection(ArrayList::new));
    }

    private void keepExtremes(Kind kind) {
        if (!keepHighest(kind, Step::step)) {
            return;
        }
        keepHighest(kind, step -> step.host().rss());
        keepHighest(kind, step -> step.host().heap());
        keepHighest(kind, step -> Step.elements(step.inputs()));
        // Devices are only ever added.
        for (int i = 0; i < held.get(held.size() - 1).devices().size(); i++) {
            keepHighest(kind, i, DeviceMemory::peak);
            keepHighest(kind, i, DeviceMemory::reserved);
            keepHighest(kind, i, device -> -device.retained());
        }
    }

    private void keepHighest(Kind kind, int device, ToLongFunction<DeviceMemory> figure) {
        keepHighest(
                kind,
                step -> device < step.devices().size()
                        ? figure.applyAsLong(step.devices().get(device))
                        : Long.MIN_VALUE);
    }

    /** Of equals the latest, so that steps which are all alike leave one record. Returns whether there is any of the kind. */
    private boolean keepHighest(Kind kind, ToLongFunction<Step> figure) {
        int best = -1;
        long highest = Long.MIN_VALUE;
        for (int i = 0; i < held.size(); i++) {
            Step step = held.get(i);
            if (step.kind() == kind && figure.applyAsLong(step) >= highest) {
                highest = figure.applyAsLong(step);
                best = i;
            }
        }
        if (best >= 0) {
            kept.set(best);
        }
        return best >= 0;
    }

    @Override
    public void flush() {
        if (hasNewHeight || now - passedOnAt >= Math.min(holdMicros, now / HOLDS_IN_A_RUN)) {
            passOn();
        }
        target.flush();
    }

    @Override
    public void close() {
        passOn();
        target.close();
    }
}
