package dev.headroom;

import dev.headroom.cure.Cures;
import dev.headroom.cure.NumberBuffers;
import dev.headroom.cure.Treatment;
import dev.headroom.instrument.CureHooks;
import dev.headroom.instrument.Djl;
import dev.headroom.instrument.DjlHooks;
import dev.headroom.output.LogSettings;
import dev.headroom.output.Outputs;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.Exhaustion;
import dev.headroom.probe.Gpus;
import dev.headroom.probe.HeapWalk;
import dev.headroom.probe.HostProbe;
import dev.headroom.probe.NativeLibraries;
import dev.headroom.probe.Probes;
import dev.headroom.probe.Reachability;
import dev.headroom.recorder.Recorder;
import dev.headroom.recorder.steps.StepRange;
import dev.headroom.rules.Rules;
import dev.headroom.rules.failure.OomMessage;
import dev.headroom.support.Daemon;
import dev.headroom.support.Faults;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Cured;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Run;
import dev.headroom.trace.Settings;
import dev.headroom.trace.Tally;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Wires probes, recorder, rules and outputs together, for as long as the agent watches a running engine. */
final class Session implements Recorder.Sink, Gpus.Listener, Cures.Listener {
    /** The JVM itself then waits up to 300 ms for a thread that is stuck in a write. */
    private static final long EXIT_MILLIS = 550;

    private final Options options;
    private final Djl djl;
    private final HostProbe host;
    private final List<String> notices = new ArrayList<>();
    private final Allocators allocators;
    private final Run run;
    private final Outputs outputs;
    private final Gpus gpus;
    private final Recorder recorder;
    private final Rules rules;
    private final @Nullable Cures cures;
    private final @Nullable NumberBuffers numbers;
    private final AtomicBoolean ended = new AtomicBoolean();
    private final Queue<String> losses;
    private final Thread exitHook = Daemon.create("exit", this::exit);

    /** {@code unwoven} says which hook a cure lacks. */
    record Start(boolean attached, long mainThread, Set<Cure> cures, Map<Cure, String> unwoven) {}

    /** {@code losses} gets a notice for each missing hook, as its class is loaded. */
    Session(Options options, Djl djl, HostProbe host, Start start, Queue<String> losses) {
        this.losses = losses;
        this.options = options;
        this.djl = djl;
        this.host = host;
        NativeLibraries libraries = new NativeLibraries(Path.of(options.tmpdir));
        String libtorch = djl.versions().getOrDefault("libtorch", "");
        Settings settings = RunFacts.settings(libtorch);
        allocators = Allocators.open(libtorch, settings, libraries, djl, notices::add);
        Treatment treatment =
                Treatment.begin(start.cures, start.unwoven, djl.versions(), allocators, settings, notices::add);
        run = RunFacts.gather(djl, treatment, allocators, host, start.attached);
        outputs = new Outputs(
                options.tracePath(run),
                options.traceLimit,
                new LogSettings(options.logEvery, options.logsJson, options.ignored),
                djl.loader());
        gpus = new Gpus(allocators, treatment.settings(), libraries, this);
        Probes probes = new Probes(
                djl,
                allocators,
                gpus,
                host,
                options.heapWalkMillis > 0 ? new HeapWalk(djl, options.heapWalkMillis) : Reachability.NEVER_ASKED,
                treatment.settings(),
                treatment.has(Cure.CHECKPOINTS));
        recorder = new Recorder(
                probes, Objects.requireNonNullElse(options.allocations, StepRange.NONE), start.mainThread, this);
        cures = treatment.cures().isEmpty()
                ? null
                : new Cures(treatment, probes, recorder, djl.loader(), Path.of(options.tmpdir), this);
        // cure=buffers keeps numbers too.
        numbers = allocators instanceof ExactAllocators && !treatment.has(Cure.BUFFERS)
                ? new NumberBuffers(this::notice)
                : null;
        rules = new Rules(run, recorder.evidence(), cures == null ? outputs : cures.andThen(outputs), outputs::refresh);
    }

    void start() {
        outputs.accept(run);
        notices.forEach(this::notice);
        outputs.start();
        if (options.metrics != null) {
            outputs.serveMetrics(options.metrics);
        }
        if (options.otlp != null) {
            outputs.pushTo(options.otlp);
        }
        if (allocators instanceof ExactAllocators exact && exact.hasCuda()) {
            gpus.start();
        }
        Exhaustion.watch(true);
        Runtime.getRuntime().addShutdownHook(exitHook);
        DjlHooks.connect(djl, recorder, numbers, this::exit);
        if (cures != null) {
            CureHooks.connect(cures);
            cures.start();
        }
        if (run.attached()) {
            notice(recorder.adoptOpenArrays());
        }
        Consumer<String> faults = this::notice;
        recorder.start(() -> {
            outputs.lookForJfr();
            if (numbers != null) {
                numbers.letGoOfEnded();
            }
            recorder.endings().lookForCaughtError();
            tellOfLosses();
            Faults.reportFirst(faults);
        });
    }

    private void tellOfLosses() {
        for (String loss = losses.poll(); loss != null; loss = losses.poll()) {
            notice(loss);
        }
    }

    @Override
    public void accept(TraceRecord record) {
        outputs.accept(record);
        rules.accept(record);
        if (cures != null) {
            cures.accept(record);
        }
    }

    @Override
    public long time() {
        return recorder.time();
    }

    @Override
    public void state(Cured cured) {
        recorder.record(cured);
    }

    @Override
    public void refresh(Cured cured) {
        outputs.refresh(cured);
    }

    @Override
    public void flush() {
        outputs.flush();
    }

    @Override
    public Optional<String> failureIn(String error) {
        return OomMessage.excerpt(error);
    }

    @Override
    public void versions(Map<String, String> versions) {
        outputs.accept(run.withVersions(versions));
    }

    @Override
    public void notice(String message) {
        outputs.accept(new Notice(recorder.time(), message));
    }

    Recorder recorder() {
        return recorder;
    }

    Run run() {
        return run;
    }

    Tally tally() {
        return outputs.tally();
    }

    Optional<Path> settledTracePath() {
        outputs.flush();
        return outputs.tracePath();
    }

    /** On a second thread, so that nothing it waits for can hold the JVM for long. */
    private void exit() {
        if (ended.getAndSet(true)) {
            return;
        }
        try {
            Daemon.start("finish", () -> finish(false)).join(EXIT_MILLIS + outputs.pushMillis());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    void checkDetachable() {
        if (cures != null && cures.validation != null && cures.validation.hasActed()) {
            throw new IllegalStateException(
                    "keeps Headroom: cure=validation has acted, and without the agent a backward could go wrong unnoticed");
        }
        if (cures != null && cures.offload != null && !cures.offload.states.stopUnlessMoved()) {
            throw new IllegalStateException(
                    "keeps Headroom: cure=offload has the optimizer's state, for which the device has no room");
        }
    }

    void detach() {
        if (cures != null) {
            cures.stop();
        }
        Runtime.getRuntime().removeShutdownHook(exitHook);
        finish(true);
        recorder.arrays().forgetAll();
    }

    /** Once no hook calls in any more. */
    void release() {
        recorder.arrays().forgetAll();
        Exhaustion.watch(false);
        allocators.close();
        host.close();
    }

    private void finish(boolean detached) {
        recorder.endings().exit().ifPresent(outputs);
        gpus.close();
        try {
            if (cures != null) {
                cures.finish();
            }
            recorder.finish(rules::finish);
        } catch (RuntimeException | OutOfMemoryError fault) {
            Faults.add(fault);
        }
        tellOfLosses();
        Faults.reportFirst(this::notice);
        try {
            outputs.close(outputs.end(recorder.time(), detached));
        } catch (IOException e) {
            Faults.add(e);
        }
    }
}
