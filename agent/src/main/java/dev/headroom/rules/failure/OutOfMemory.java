package dev.headroom.rules.failure;

import static dev.headroom.trace.RuleNames.CHECKPOINT_SPIKE;
import static dev.headroom.trace.RuleNames.FRAGMENTATION;
import static dev.headroom.trace.RuleNames.GRAD_IN_VALIDATION;
import static dev.headroom.trace.RuleNames.LEAK;
import static dev.headroom.trace.RuleNames.OUT_OF_MEMORY;

import dev.headroom.plan.Planner;
import dev.headroom.plan.Profiles;
import dev.headroom.plan.Refusal;
import dev.headroom.rules.core.Draft;
import dev.headroom.rules.core.Findings;
import dev.headroom.rules.core.Rule;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Cured;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Occupancy;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Run;
import dev.headroom.trace.Settings;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** An allocation failed. What the device held tells why, unless a standing warning has watched that pile up. */
public final class OutOfMemory implements Rule {
    private final Findings findings;
    private final Run run;
    private final InputHistory inputs = new InputHistory();
    private final Profiles profiles = new Profiles();

    private final Set<String> accountedDevices = new HashSet<>();
    private String latestCause = "";
    private String exhaustedCure = "";

    public OutOfMemory(Findings findings, Run run) {
        this.findings = findings;
        this.run = run;
    }

    @Override
    public void see(TraceRecord record) {
        if (record instanceof Step step) {
            inputs.see(step);
        }
        if (record instanceof Cured cured && !cured.exhausted().isEmpty()) {
            exhaustedCure = "; " + cured.exhausted();
        }
        profiles.accept(record);
        if (record instanceof Failure failure) {
            OomMessage.parse(failure.message()).ifPresent(message -> report(failure, message));
        }
    }

    private void report(Failure failure, OomMessage told) {
        Optional<DeviceMemory> gpu = gpuOf(failure, told);
        String device =
                switch (told.source().where) {
                    case GPU -> gpu.map(DeviceMemory::name).orElse("cuda:" + Math.max(0, told.gpu()));
                    case HOST_TENSORS -> DeviceMemory.CPU;
                    case HEAP -> Finding.HEAP;
                    case HOST -> Finding.HOST;
                };
        boolean ofTensor = told.source().hasFigures() || told.source() == Source.CPU_ALLOCATOR;
        Optional<Occupancy> held = failure.heldOn(device).filter(any -> ofTensor);
        if (held.isPresent()) {
            accountedDevices.add(device);
        } else if (ofTensor && accountedDevices.contains(device)) {
            // It repeats one that has had its account.
            return;
        }
        OomMessage message = run.estimated() ? told : gpu.map(told::completedBy).orElse(told);
        Diagnosis byFigures = byFigures(failure, message, device);
        long inUse = message.allocated() > 0
                ? message.allocated()
                : gpu.map(DeviceMemory::allocated).orElse(inUseOnHost(failure, message));
        Blame blame = earlierWarning(failure, message, device, inUse)
                .or(() -> prediction(failure, device))
                .or(() -> held.map(all -> byAccount(failure, message, all, byFigures)))
                .orElseGet(() -> new Blame(byFigures, List.of()));
        Diagnosis diagnosis = blame.diagnosis();
        Draft draft = new Draft(OUT_OF_MEMORY, device, diagnosis.cause())
                .says(
                        Math.max(0, message.request()),
                        device + " refused "
                                + (message.request() > 0 ? Sizes.format(message.request()) : "an allocation")
                                + (failure.phase() == Phase.NONE ? "" : " in " + failure.phase()) + "; the cause is "
                                + diagnosis.cause() + ": " + diagnosis.reason() + (ofTensor ? exhaustedCure : ""))
                .cause(diagnosis.cause())
                .at(Stream.concat(blame.lines().stream().limit(2), failure.sites().stream())
                        .toList())
                .fix(diagnosis.fix())
                .remedies(blame.needs(), blame.remedies());
        // So each failure's cause is that of the latest statement before it.
        if (!latestCause.equals(device + diagnosis.cause())) {
            findings.repeat(draft);
        } else if (!failure.sites().isEmpty()) {
            findings.report(draft);
        }
        latestCause = device + diagnosis.cause();
    }

    /** The one that the message names, or else the fullest. */
    private static Optional<DeviceMemory> gpuOf(Failure failure, OomMessage message) {
        return failure.devices().stream()
                .filter(device -> message.source().where == Source.Where.GPU
                        && !device.isCpu()
                        && (message.gpu() < 0 || device.name().equals("cuda:" + message.gpu())))
                .max(Comparator.comparingLong(DeviceMemory::failures).thenComparingLong(DeviceMemory::needed));
    }

    private static long inUseOnHost(Failure failure, OomMessage message) {
        return switch (message.source()) {
            case HEAP -> failure.host().heap();
            case DIRECT_BUFFERS -> failure.host().direct();
            default -> failure.host().rss();
        };
    }

    private Diagnosis byFigures(Failure failure, OomMessage message, String device) {
        Diagnosis diagnosis = Diagnosis.of(message, FragmentationFix.of(run));
        Finding stranding = device.startsWith("cuda") ? findings.worst(FRAGMENTATION, device) : null;
        if (stranding != null && diagnosis.cause().equals(Diagnosis.UNKNOWN_CAUSE)) {
            return new Diagnosis(Diagnosis.FRAGMENTATION, stranding.message(), stranding.fix());
        }
        HostMemory host = failure.host();
        if (message.source() == Source.CPU_ALLOCATOR && host.limit() > 0 && message.request() > host.room()) {
            return new Diagnosis(
                    Diagnosis.WORKING_SET,
                    Sizes.format(message.request()) + " is requested, and the host has "
                            + Sizes.format(Math.max(0, host.room())) + " left of " + Sizes.format(host.limit()),
                    diagnosis.fix());
        }
        if (message.source() == Source.DIRECT_BUFFERS
                && run.configuration().has(Settings.NO_EXPLICIT_GC)
                && host.buffers() < host.direct() / 2) {
            return new Diagnosis(
                    diagnosis.cause(),
                    "only " + Sizes.format(host.buffers()) + " of the " + Sizes.format(host.direct())
                            + " in direct buffers is behind open tensors, and -XX:+DisableExplicitGC keeps the JVM from collecting the rest",
                    "replace -XX:+DisableExplicitGC with -XX:+ExplicitGCInvokesConcurrent");
        }
        if (message.source() == Source.HEAP) {
            return new Diagnosis(
                    diagnosis.cause(),
                    "the Java heap, which is not where tensors live, has a limit of " + Sizes.format(run.heapMax()),
                    diagnosis.fix());
        }
        return diagnosis;
    }

    /** A leak or unused graphs, if the request would fit without them. */
    private Optional<Blame> earlierWarning(Failure failure, OomMessage message, String device, long inUse) {
        boolean mayBeOfTensors = message.source().where != Source.Where.HOST && message.source() != Source.ARRAY_LENGTH;
        String suspect = message.source() == Source.DIRECT_BUFFERS ? DeviceMemory.CPU : device;
        long limit = device.equals(DeviceMemory.CPU) && message.capacity() <= 0
                ? failure.host().limit()
                : message.capacity();
        return Stream.of(LEAK, GRAD_IN_VALIDATION)
                .filter(rule -> mayBeOfTensors
                        || message.source() == Source.DIRECT_BUFFERS
                        || message.source() == Source.NATIVE)
                .flatMap(rule -> Stream.ofNullable(findings.worst(rule, suspect)))
                .filter(finding ->
                        (finding.bytes() > inUse / 5 || finding.fullAtStep() > 0) && isStillHeld(finding, failure))
                .max(Comparator.comparingLong(Finding::bytes))
                .filter(finding -> limit <= 0 || message.request() + inUse - finding.bytes() < limit)
                .map(finding -> new Blame(
                        new Diagnosis(
                                finding.rule(),
                                (finding.rule().equals(LEAK) ? "what has leaked holds " : "unused graphs hold ")
                                        + Sizes.format(finding.bytes()) + " of the "
                                        + Sizes.format(Math.max(inUse, finding.bytes())) + " in use",
                                finding.fix()),
                        finding.sites().stream().limit(1).toList(),
                        0,
                        List.of(new Remedy(finding.rule(), finding.bytes(), true, finding.fix()))));
    }

    /** A finding tells the most that was ever held, and validation may have let go of its graphs long ago. */
    private static boolean isStillHeld(Finding finding, Failure failure) {
        return failure.heldOn(finding.device())
                .map(held -> finding.rule().equals(LEAK)
                        ? held.total()
                        : held.of(Purpose.GRAPHS, Purpose.OTHER, Purpose.ACTIVATIONS, Purpose.THREADS).stream()
                                .filter(share -> share.line().isEmpty())
                                .mapToLong(Occupancy.Share::bytes)
                                .sum())
                .map(bytes -> bytes > finding.bytes() / 2)
                .orElse(true);
    }

    private Optional<Blame> prediction(Failure failure, String device) {
        // The limit on direct buffers follows -Xmx, so a warning about the heap may be of that too.
        return Stream.of(device, Finding.HEAP)
                .filter(limit -> failure.phase().isCheckpoint() && !device.startsWith("cuda"))
                .flatMap(limit -> Stream.ofNullable(findings.worst(CHECKPOINT_SPIKE, limit)))
                .findFirst()
                .map(spike -> new Blame(
                        new Diagnosis(
                                Diagnosis.WORKING_SET,
                                spike.message().replace("is about to need", "needed"),
                                spike.fix()),
                        List.of()));
    }

    private Blame byAccount(Failure failure, OomMessage message, Occupancy counted, Diagnosis byFigures) {
        // A native call gives back its own tensors as it fails. Messages round to three digits.
        long unwound = message.allocated() - counted.total();
        Occupancy held = unwound <= message.allocated() / 100
                ? counted
                : counted.with(
                        run.estimated()
                                ? Occupancy.Share.of(Purpose.OTHER, unwound, "", false)
                                : Occupancy.Share.of(counted.wanted(), unwound, Text.first(failure.sites()), true));
        Refusal refusal =
                new Refusal(Math.max(0, message.request()), Text.first(failure.sites()), failure.inputs(), held);
        Blame blame = Blame.of(refusal, figuresOf(failure, message, held, byFigures), profiles, run);
        Diagnosis found = blame.diagnosis();
        return inputs.compare(failure)
                .filter(outlier -> found.cause().equals(Diagnosis.WORKING_SET))
                .map(outlier -> new Blame(
                        new Diagnosis(found.cause(), found.reason() + "; " + outlier, found.fix()),
                        failure.inputSites(),
                        blame.needs(),
                        blame.remedies()))
                .orElse(blame);
    }

    private Blame.Figures figuresOf(Failure failure, OomMessage message, Occupancy held, Diagnosis diagnosis) {
        boolean onCpu = held.name().equals(DeviceMemory.CPU);
        long left = Math.max(0, onCpu ? failure.host().room() : message.free());
        long taken = Math.max(held.total(), message.reserved());
        long capacity = failure.devices().stream()
                .filter(device -> device.name().equals(held.name()) && device.capacity() > 0)
                .mapToLong(device -> device.capacity() - device.outside())
                .findFirst()
                .orElse(taken + left);
        long lost =
                switch (diagnosis.cause()) {
                    case Diagnosis.FRAGMENTATION -> taken - held.total();
                    case Diagnosis.OUTSIDE -> message.capacity() - taken - left;
                    default -> held.total() / 2;
                };
        // What another process holds may be unknown to the agent, and yet show in the message.
        long usable = diagnosis.cause().equals(Diagnosis.OUTSIDE) ? taken + left : capacity;
        return new Blame.Figures(
                diagnosis,
                lost,
                Math.max(1, Math.max(0, message.request()) - Math.min(left, Math.max(0, usable - taken))),
                new Planner.Device(usable, onCpu || run.configuration().hasExpandableSegments()),
                failure.host().roomOrUnlimited());
    }
}
