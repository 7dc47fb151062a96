package dev.headroom.review;

import dev.headroom.plan.Peak;
import dev.headroom.plan.Profiles;
import dev.headroom.plan.Refusal;
import dev.headroom.support.Text;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Census;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.End;
import dev.headroom.trace.Ending;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Incomplete;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.RuleNames;
import dev.headroom.trace.Run;
import dev.headroom.trace.Tally;
import dev.headroom.trace.Thinned;
import dev.headroom.trace.TraceReader;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a trace says, however long it is. */
public final class Review implements Consumer<TraceRecord> {
    private static final int MAX_KEPT = 200;

    /** Of the findings that stand and the devices, together. The agent writes a few hundred at most. */
    private static final int MAX_SUBJECTS = 10_000;

    public final Path file;
    final Tally tally = new Tally();
    Timeline timeline = new Timeline();
    final List<String> notes = new ArrayList<>();
    final Map<Long, Mark> marks = new LinkedHashMap<>();
    final LastMoment last = new LastMoment();
    final Profiles profiles = new Profiles();
    final ModelHistory models = new ModelHistory();

    Run run = Run.UNKNOWN;

    @Nullable
    End end;

    @Nullable
    Incomplete incomplete;

    /** Such as "after step 7". Other threads may take further steps. */
    final Map<Ending, String> stepAtEnding = new HashMap<>();

    /** The latest that has an account of the devices. */
    @Nullable
    Failure accounted;

    long refusedTensors;

    private final long length;
    private boolean cutOff;
    private @Nullable Verdict verdict;

    private final Map<String, Census> atPeak = new TreeMap<>();
    private final Map<String, List<Blocks.Block>> blocksByModel = new LinkedHashMap<>();
    private final Set<String> trainedModels = new HashSet<>();
    private final NavigableMap<Long, Finding> failures = new TreeMap<>();

    /** A finding's latest statement, where it was first made, and why it was withdrawn if it was. */
    record Mark(Finding finding, long position, long firstStep, String cleared) {}

    public Review(Path file) {
        this.file = file;
        length = file.toFile().length();
    }

    /** The last record has been read. */
    public void finish(TraceReader.Reading reading) {
        notes.addAll(reading.notes());
        cutOff = reading.cutOff();
        tally.lostTrainer().ifPresent(ending -> notes.add(Deaths.describeLostTrainer(ending)));
        verdict = judge(length);
    }

    /** For a trace that is being followed, and so grows. */
    Verdict judge() {
        return judge(Long.MAX_VALUE);
    }

    /** Only a verdict can tell that a trace with no end is of a death, and it is then worded again without forecasts. */
    private Verdict judge(long lengthRead) {
        Liveness liveness = end == null ? Liveness.of(run, file, lengthRead) : Liveness.GONE;
        tally.presumeDead(end == null && Verdict.of(this, liveness).status() == Verdict.Status.FAILED);
        return Verdict.of(this, liveness);
    }

    Verdict verdict() {
        return Objects.requireNonNull(verdict);
    }

    /** Keeps only what a run among many is compared by. */
    public void dropDetail() {
        timeline = new Timeline();
        marks.keySet().retainAll(tally.standing().stream().map(Finding::id).toList());
        atPeak.clear();
        profiles.clear();
        blocksByModel.clear();
        trainedModels.clear();
    }

    /** A kill leaves whole lines, so a file that breaks off inside one has lost the rest. */
    boolean isIncomplete() {
        return incomplete != null || (cutOff && end == null);
    }

    boolean endedWell() {
        return end != null && !isIncomplete() && tally.death().isEmpty();
    }

    /** The costliest first. */
    List<Finding> warnings() {
        return tally.standing().stream().filter(Finding::isWarning).toList();
    }

    @Override
    public void accept(TraceRecord record) {
        tally.accept(record);
        if (tally.size() > MAX_SUBJECTS) {
            throw new UncheckedIOException(
                    new IOException("it passes the limit of " + MAX_SUBJECTS + " standing findings and devices"));
        }
        timeline.accept(record);
        last.accept(record);
        profiles.accept(record);
        models.accept(record);
        if (record instanceof Run facts) {
            run = facts;
        } else if (record instanceof Census census) {
            census.devices().forEach(split -> considerPeak(census, split));
        } else if (record instanceof Blocks blocks && !blocks.blocks().isEmpty()) {
            keep(blocks);
        } else if (record instanceof Finding finding) {
            if (finding.rule().equals(RuleNames.OUT_OF_MEMORY)) {
                keepFailure(finding);
            }
            Mark first = marks.getOrDefault(finding.id(), new Mark(finding, timeline.position(), finding.step(), ""));
            if (marks.size() < MAX_KEPT || marks.containsKey(finding.id())) {
                marks.put(finding.id(), new Mark(finding, first.position, first.firstStep, ""));
            }
        } else if (record instanceof Failure failure) {
            // The JVM's own error may be seen twice: as it is thrown, and where it ends up.
            refusedTensors += failure.message().contains(OutOfMemoryError.class.getName()) ? 0 : 1;
            accounted = failure.held().isEmpty() ? accounted : failure;
        } else if (record instanceof Cleared cleared) {
            String reason = cleared.reason().isEmpty() ? "it proved harmless" : cleared.reason();
            marks.computeIfPresent(
                    cleared.id(), (id, mark) -> new Mark(mark.finding, mark.position, mark.firstStep, reason));
        } else if (record instanceof Notice notice && notes.size() < MAX_KEPT) {
            notes.add(notice.message());
        } else if (record instanceof Thinned thinned && notes.size() < MAX_KEPT) {
            notes.add("the trace was thinned to fit its size limit: " + Text.count(thinned.steps(), "step")
                    + " have no record, but every peak and finding has");
        } else if (record instanceof Ending ending && stepAtEnding.size() < MAX_KEPT) {
            stepAtEnding.put(ending, last.afterStep());
        } else if (record instanceof Incomplete lost) {
            incomplete = lost;
        } else if (record instanceof End ended && end == null) {
            end(ended);
        }
    }

    private void end(End ended) {
        end = ended;
        if (ended.dropped() > 0) {
            notes.add("the trace's target was too slow, and lost " + Text.count(ended.dropped(), "record"));
        }
        if (ended.agentErrors() > 0) {
            notes.add(Text.count(ended.agentErrors(), "error") + " inside the agent may have lost some figures");
        }
    }

    /** Among near equals a later peak is preferred: the first step lacks gradients and optimizer state. */
    private void considerPeak(Census census, Census.Split split) {
        long best = peakSplit(split.name()).map(Census.Split::allocated).orElse(-1L);
        if (split.allocated() > best + best / 50 || (split.allocated() >= best && census.at() == Census.Moment.PEAK)) {
            atPeak.put(split.name(), census);
        }
    }

    /** A model's training forward says more than its validation. */
    private void keep(Blocks blocks) {
        String model = blocks.blocks().get(0).path();
        boolean trains = blocks.kind() == Kind.TRAIN;
        if ((trains || !trainedModels.contains(model))
                && (blocksByModel.size() < MAX_KEPT || blocksByModel.containsKey(model))) {
            blocksByModel.put(model, blocks.blocks());
            if (trains) {
                trainedModels.add(model);
            }
        }
    }

    private void keepFailure(Finding finding) {
        failures.put(finding.time(), finding);
        if (failures.size() > MAX_KEPT) {
            failures.pollFirstEntry();
        }
    }

    /** The finding of the failure at that time, or of the latest before it. */
    Optional<Finding> failureAt(long time) {
        return Optional.ofNullable(failures.floorEntry(time))
                .or(() -> Optional.ofNullable(failures.firstEntry()))
                .map(Map.Entry::getValue);
    }

    Optional<Finding> latestFailure() {
        return failureAt(Long.MAX_VALUE);
    }

    /** The fullest census of the device. */
    Optional<Census> peakCensus(String device) {
        return Optional.ofNullable(atPeak.get(device));
    }

    /** Those of the latest failure, unless its fix is all there is to say. */
    List<Remedy> remedies() {
        return latestFailure()
                .filter(failure -> failure.remedies().stream()
                        .anyMatch(remedy -> !remedy.text().equals(failure.fix())))
                .map(Finding::remedies)
                .orElse(List.of());
    }

    /** What the latest failure's device refused, and what it held then. */
    Refusal refusal() {
        Failure failure = accounted;
        return latestFailure()
                .map(finding -> failure == null
                        ? new Refusal(finding.bytes(), Text.first(finding.sites()), List.of(), Refusal.NONE.held())
                        : Refusal.of(failure, finding.device(), finding.bytes()))
                .orElse(Refusal.NONE);
    }

    /**
     * What the device held as it failed, or else the highest point of a profiled step, unless a census has seen the device
     * clearly fuller. Only the profile of a failing step can split its activations by block.
     */
    Optional<Peak> peak(String device) {
        long counted = peakSplit(device).map(Census.Split::allocated).orElse(0L);
        Optional<Profile> highest = profiles.highest(device).filter(profile -> profile.peak() >= counted - counted / 5);
        Failure failure = accounted;
        Occupancy held = refusal().held();
        boolean isMostlyTheStep = held.bytes(Purpose.INPUTS, Purpose.ACTIVATIONS) > held.total() / 2;
        return failure != null
                        && held.name().equals(device)
                        && !(isMostlyTheStep && highest.filter(Profile::stopped).isPresent())
                ? Optional.of(Peak.of(held, failure))
                : highest.map(Peak::of);
    }

    Optional<Census.Split> peakSplit(String device) {
        return peakCensus(device).flatMap(census -> census.split(device));
    }

    /** The holders on the device at its peak that are managers, the largest first. */
    Map<String, Long> peakManagers(String device) {
        Map<String, Long> managers = new LinkedHashMap<>();
        peakCensus(device).stream()
                .flatMap(census -> census.holders().stream())
                .filter(holder -> holder.device().equals(device) && holder.bytes() > 0)
                .filter(holder -> Set.of(Census.Keeper.MANAGER, Census.Keeper.REPLACED, Census.Keeper.SAVE)
                        .contains(holder.keeper()))
                .forEach(holder -> managers.merge(
                        peakCensus(device)
                                .orElseThrow()
                                .readable(holder.keeper().describe(holder.manager())),
                        holder.bytes(),
                        Long::sum));
        return managers;
    }

    /** When {@link #peakSplit} and {@link #largestTensors} were counted, since other figures are newer. */
    String peakCounted(String device) {
        return peakCensus(device).map(Census::moment).orElse("");
    }

    String tensorsCounted() {
        return largestTensors().stream()
                .findFirst()
                .map(tensor -> peakCounted(tensor.device()))
                .orElse("");
    }

    Optional<Census.HostSplit> peakHost() {
        return timeline.fullestHost();
    }

    List<Census.LiveTensor> largestTensors() {
        return atPeak.entrySet().stream()
                .flatMap(peak -> peak.getValue().largest().stream()
                        .filter(tensor -> tensor.device().equals(peak.getKey()))
                        .map(tensor -> new Census.LiveTensor(
                                tensor.device(),
                                tensor.bytes(),
                                tensor.count(),
                                tensor.tensor(),
                                peak.getValue().readable(tensor.holder()),
                                tensor.line())))
                .sorted(Comparator.comparingLong(Census.LiveTensor::bytes).reversed())
                .limit(10)
                .toList();
    }

    Optional<Peak> highestPeak() {
        return tally.peaks().stream()
                .flatMap(top -> peak(top.device()).stream())
                .max(Comparator.comparingLong(Peak::bytes));
    }

    /** What blocks hold without their children, the costliest first: at the peak, if the trace has its parts. */
    List<Blocks.Block> leafBlocks() {
        Optional<Peak> highest = highestPeak();
        if (highest.isPresent()) {
            return Blocks.Block.listOf(highest.get().byBlock());
        }
        List<Blocks.Block> all =
                blocksByModel.values().stream().flatMap(List::stream).toList();
        Set<String> parents = all.stream()
                .map(block -> block.path().substring(0, Math.max(0, block.path().lastIndexOf('/'))))
                .collect(Collectors.toSet());
        return all.stream()
                .filter(block -> !parents.contains(block.path()))
                .sorted(Comparator.comparingLong(Blocks.Block::bytes).reversed())
                .toList();
    }

    /** Tells one JVM from the others of a cluster. */
    String name() {
        return Text.oneLine(
                file.getFileName() + " (pid " + run.pid() + (run.host().isEmpty() ? "" : " on " + run.host()) + ")");
    }

    /** Those worth showing, the GPUs first. */
    List<Tally.Peak> devices() {
        return tally.notablePeaks().stream()
                .sorted(Comparator.comparing(peak -> peak.device().equals(DeviceMemory.CPU)))
                .toList();
    }
}
