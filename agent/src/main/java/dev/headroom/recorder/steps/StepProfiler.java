package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.ledger.Holdings;
import dev.headroom.ledger.Inventory;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Counters;
import dev.headroom.probe.EventLog;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.NativeOffload;
import dev.headroom.sites.Origin;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Records a {@link Profile} of the first two steps of each kind, and of later ones that promise a higher peak. */
final class StepProfiler {
    private static final int MAX_EVENTS = 30_000;
    private static final int FIRST_STEPS = 2;
    private static final int MAX_FORWARDS_WEIGHED = 16;
    private static final long LEAST_GROWTH = 16 * MIB;

    /** Inputs of every length could otherwise fill the trace with profiles. */
    private static final int MAX_PROFILES = 64;

    private final Sources sources;
    private final ExactAllocators allocators;
    private final Meter meter;
    private final Steps steps;
    private final CensusTaker censuses;
    private final Consumer<TraceRecord> records;
    private final Largest[] largest = {new Largest(), new Largest(), new Largest()};

    /** Apart from the others, so that a step in which cuDNN searches does not take the place of the next like it. */
    private final Largest[] largestSearching = {new Largest(), new Largest(), new Largest()};

    /** By device: cuBLAS's workspaces the most that a profile has had, and those at the start of the latest forward. */
    private final long[] profiledWorkspaces = new long[Allocators.MAX_DEVICES];

    private final long[] latestWorkspaces = new long[Allocators.MAX_DEVICES];

    private int taken;
    private @Nullable Recording recording;

    /** Of the profiled steps of one kind. */
    private static final class Largest {
        int profiles;
        long elements;
        long elementsPerRow;
        long allocated;
        long peak;
    }

    private static final class Recording {
        final ThreadPhase thread;
        final Kind kind;
        final Meter.Gauge gauge;
        final List<List<Long>> inputs;
        final ProfileDraft draft;
        final Largest seen;
        final long copyNanos;
        final Map<Integer, Profile.Weights> weights = new LinkedHashMap<>();

        @Nullable
        ModelPosition position;

        int firstMarkOfForward;
        int cursor;

        Recording(
                ThreadPhase thread,
                Kind kind,
                Meter.Gauge gauge,
                List<List<Long>> inputs,
                ProfileDraft draft,
                Largest seen) {
            this.thread = thread;
            this.kind = kind;
            this.gauge = gauge;
            this.inputs = inputs;
            this.draft = draft;
            this.seen = seen;
            copyNanos = NativeOffload.copyNanos(gauge.device);
        }
    }

    StepProfiler(
            Sources sources,
            ExactAllocators allocators,
            Meter meter,
            Steps steps,
            CensusTaker censuses,
            Consumer<TraceRecord> records) {
        this.censuses = censuses;
        this.sources = sources;
        this.allocators = allocators;
        this.meter = meter;
        this.steps = steps;
        this.records = records;
    }

    /** The meter has just been read. */
    void forwardBegins(ThreadPhase thread, Kind kind, ModelInputs given) {
        if (recording != null && recording.thread.hasEnded()) {
            abandon();
        }
        if (recording != null) {
            recording.firstMarkOfForward =
                    recording.thread == thread ? recording.draft.marks() : recording.firstMarkOfForward;
            return;
        }
        Meter.Gauge gauge = meter.gaugeOf(given.device());
        Largest seen = (meter.search.isExpectedOn(thread) ? largestSearching : largest)[kind.ordinal()];
        long elements = given.elements();
        long perRow = given.elementsPerRow();
        boolean wanted = workspacesHaveSettled(gauge)
                || seen.profiles < FIRST_STEPS
                || outgrows(elements, seen.elements)
                || outgrows(perRow, seen.elementsPerRow)
                || (gauge.now.allocated - seen.allocated > LEAST_GROWTH + seen.peak / 8
                        && !meter.isAnotherThreadInAModel());
        if (!wanted
                || taken >= MAX_PROFILES
                || !thread.spans.isEmpty()
                || !sources.arrays().canBeInspected()
                || !allocators.canTrace(gauge.device)) {
            return;
        }
        taken++;
        Inventory before = inventory(thread, gauge, given.rows());
        before.follow();
        seen.profiles++;
        seen.elements = Math.max(seen.elements, elements);
        seen.elementsPerRow = Math.max(seen.elementsPerRow, perRow);
        seen.allocated = Math.max(seen.allocated, gauge.now.allocated);
        gauge.profiledPeak = gauge.now.allocated;
        gauge.searched = false;
        EventLog.PROFILE.start(MAX_EVENTS);
        recording = new Recording(
                thread,
                kind,
                gauge,
                given.shapes(),
                new ProfileDraft(gauge.device, gauge.now.allocated, censuses.besidesGraphs(gauge.device), before),
                seen);
        thread.isProfiled = true;
        sources.stacks().sampleThisStep();
    }

    /** New threads and streams add workspaces for a while. Once that has stopped, one profile tells the plan of all. */
    private boolean workspacesHaveSettled(Meter.Gauge gauge) {
        long before = latestWorkspaces[gauge.device];
        latestWorkspaces[gauge.device] = gauge.now.workspaces;
        return gauge.now.workspaces == before && before > profiledWorkspaces[gauge.device];
    }

    private static boolean outgrows(long now, long before) {
        return now > before + before / 16;
    }

    private Inventory inventory(ThreadPhase thread, Meter.Gauge gauge, long batch) {
        List<Object> blocks = thread.work.blocks(true, sources.arrays().models().opened());
        return new Inventory(new Holdings(meter.ledger), gauge.device, batch, blocks);
    }

    /** The thread's allocations since its last array were made by the operation that returns this one. */
    void arrayOpened(ThreadPhase thread, long handle, @Nullable ModelPosition position, @Nullable Origin origin) {
        long[] shape = sources.arrays().shape(handle);
        if (recording != null && recording.thread == thread && shape != null) {
            recording.position = position;
            mark(recording, thread.phase, origin, sources.arrays().address(handle), Inventory.shapeOf(shape));
        }
    }

    void forwardBlocksAre(ThreadPhase thread, ModelPosition position) {
        if (recording != null && recording.thread == thread) {
            recording.position = position;
            // An unrolled loop runs its blocks again and again.
            if (recording.kind == Kind.TRAIN && thread.spans.size() < MAX_FORWARDS_WEIGHED) {
                position.weights().forEach(recording.weights::putIfAbsent);
            }
        }
    }

    /** Another thread's backward may be for this step, as under a Trainer's executor, and is then told as concurrent. */
    void phaseEnded(ThreadPhase thread, Phase phase) {
        if (recording != null && recording.thread == thread) {
            mark(recording, phase, sources.stacks().here(), 0, List.of());
        }
    }

    private void mark(Recording open, Phase phase, @Nullable Origin origin, long address, List<Long> shape) {
        Profile.Place place = new Profile.Place(
                phase,
                open.position == null ? "" : open.position.block(),
                origin == null ? "" : origin.line(),
                Purpose.ARRAYS,
                open.position == null ? "" : open.position.layer());
        // On a GPU, a backward allocates on libtorch's own threads.
        open.cursor =
                EventLog.PROFILE.label(open.cursor, open.draft.mark(place, address, shape), phase == Phase.BACKWARD);
        if (open.cursor >= MAX_EVENTS || open.draft.marks() >= MAX_EVENTS) {
            finish(open, phase);
        }
    }

    void forwardEnded(ThreadPhase thread, List<?> outputs) {
        if (recording == null || recording.thread != thread || !sources.arrays().canBeInspected()) {
            return;
        }
        Set<Long> returned = new HashSet<>();
        for (Object output : outputs) {
            returned.add(sources.arrays().address(sources.probes().framework().handle(output)));
        }
        markSpare(recording, returned);
        recording.position = null;
    }

    private void markSpare(Recording open, Set<Long> returned) {
        open.draft.forwardEnded(
                open.firstMarkOfForward,
                Inventory.heldOnlyByArrays(sources.arrays(), allocators, open.gauge.device),
                returned);
    }

    /** A tick ends the step of a program that updates its weights by hand, and one thread may update for another. */
    void stepEnds(@Nullable ThreadPhase thread, Kind kind) {
        if (recording != null
                && (kind == Kind.TICK
                        || (kind == recording.kind && (kind == Kind.TRAIN || thread == recording.thread)))) {
            finish(recording, null);
        }
    }

    void allocationFailed(ThreadPhase thread, @Nullable Origin origin) {
        Recording open = recording;
        if (open != null && open.thread == thread) {
            if (open.position != null && sources.arrays().canBeInspected()) {
                markSpare(open, Set.of());
            }
            mark(open, thread.phase, origin, 0, List.of());
            if (recording != null) {
                finish(open, thread.phase);
            }
        }
    }

    private void finish(Recording open, @Nullable Phase stoppedIn) {
        recording = null;
        open.thread.isProfiled = false;
        List<EventLog.Event> events = EventLog.PROFILE.stop();
        Inventory after = sources.arrays().canBeInspected() ? inventory(open.thread, open.gauge, 0) : null;
        open.draft.before.stopFollowing();
        if (after == null) {
            return;
        }
        meter.read();
        Counters now = open.gauge.now;
        open.seen.peak = Math.max(open.seen.peak, open.gauge.profiledPeak);
        profiledWorkspaces[open.gauge.device] = Math.max(profiledWorkspaces[open.gauge.device], now.workspaces);
        List<Profile.Piece> pieces = open.draft.pieces(events, after, open.gauge.searched, allocators::isWorkspace);
        records.accept(new Profile(
                open.kind,
                steps.count(open.kind) + 1,
                meter.time(),
                open.gauge.name,
                open.inputs,
                open.gauge.profiledPeak,
                stoppedIn != null,
                Objects.requireNonNullElse(stoppedIn, Phase.NONE),
                stoppedIn == null || open.position == null ? 0 : open.position.thousandthsDone(),
                open.gauge.searched,
                NativeOffload.copyNanos(open.gauge.device) > open.copyNanos
                        || NativeOffload.bytesAway(open.gauge.device) > 0,
                new Profile.Workspaces(now.workspaces, now.workspacesOnStreams, now.streams),
                open.kind == Kind.PREDICT && open.thread.work.items == 1 && Step.rows(open.inputs) > 1,
                open.kind == Kind.TRAIN
                        ? new Profile.Training(
                                steps.optimizer.optimizer(),
                                steps.optimizer.states(),
                                List.copyOf(open.weights.values()))
                        : Profile.Training.UNKNOWN,
                open.draft.places(),
                pieces));
    }

    void abandon() {
        if (recording != null) {
            recording.thread.isProfiled = false;
            recording.draft.before.stopFollowing();
            recording = null;
            EventLog.PROFILE.stop();
        }
    }
}
