package dev.headroom.harness;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.ledger.Garbage;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.Gpus;
import dev.headroom.probe.HostProbe;
import dev.headroom.probe.NativeLibraries;
import dev.headroom.probe.Probes;
import dev.headroom.recorder.ArrayCalls;
import dev.headroom.recorder.Recorder;
import dev.headroom.recorder.steps.StepRange;
import dev.headroom.recorder.steps.Transfer;
import dev.headroom.rules.Rules;
import dev.headroom.rules.failure.OomMessage;
import dev.headroom.trace.Census;
import dev.headroom.trace.Failure;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Run;
import dev.headroom.trace.Step;
import dev.headroom.trace.Tally;
import dev.headroom.trace.TraceRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntConsumer;

/**
 * Drives the real recorder and rules as DJL's hooks would. The test that calls it is the application, and says what it
 * can reach by keeping it in {@link #kept}.
 */
public final class Job implements Recorder.Sink, Gpus.Listener {
    public static final String KEEPER = "Job.kept (Set)";

    private static final long STEP_MICROS = 100_000;

    public final Set<Object> kept = ConcurrentHashMap.newKeySet();

    /** As the metrics have it. */
    public final Tally live = new Tally();

    /** What the rules are told that arrays have in direct buffers. */
    public long buffers;

    public boolean walks = true;
    public boolean namesAtOnce = true;
    public int walksMade;

    /** A walk that would note more arrays and managers gives up. */
    public int mostNoted = Integer.MAX_VALUE;

    public final FakeDjl djl = new FakeDjl();
    private final List<TraceRecord> records = new ArrayList<>();
    private final Recorder recorder;
    private final ArrayCalls arrays;
    private final Rules rules;
    private final long limit;
    private long time;

    public Job() {
        this(64 * GIB);
    }

    /** On a host that has this much for arrays. */
    public Job(long limit) {
        this(limit, Records.RUN);
    }

    public Job(long limit, Run run) {
        this.limit = limit;
        NativeLibraries libraries = new NativeLibraries(Path.of("/dev/null"));
        Allocators allocators = new FakeAllocators(djl);
        HostProbe host = new HostProbe(Path.of("absent"), limit);
        recorder = new Recorder(
                new Probes(
                        djl,
                        allocators,
                        new Gpus(allocators, Records.RUN.configuration(), libraries, this),
                        host,
                        new FakeWalks(this),
                        Records.RUN.configuration(),
                        false),
                StepRange.NONE,
                Thread.currentThread().getId(),
                this);
        arrays = recorder.arrayCalls();
        rules = new Rules(run, recorder.evidence(), this::output, live::accept);
    }

    /** As {@code snapshot --prove} finds it, if {@code meanwhile} happens before its walk. */
    public List<Garbage.Share> garbage(Runnable meanwhile) {
        Garbage garbage = new Garbage(recorder.arrays());
        meanwhile.run();
        garbage.prove(new FakeWalks(this));
        return garbage.shares();
    }

    /** Names a line below the caller's, as a finding would. */
    public static String here(int linesOn) {
        StackTraceElement caller = new Throwable().getStackTrace()[1];
        return caller.getFileName() + ":" + (caller.getLineNumber() + linesOn);
    }

    public <T> T keep(T resource) {
        kept.add(resource);
        return resource;
    }

    public Manager model(String name) {
        Manager model = manager("model");
        recorder.arrays().models().name(model, name);
        return model;
    }

    public Manager manager(String name) {
        return manager(djl.root, name);
    }

    public Manager manager(Manager parent, String name) {
        Manager manager = new Manager(parent, name);
        parent.resources.add(manager);
        arrays.managerOpened(manager, parent);
        return manager;
    }

    public Array array(Manager manager, long bytes) {
        return open(manager, bytes, new FakeDjl.Storage(bytes));
    }

    private Array open(Manager manager, long bytes, FakeDjl.Storage storage) {
        Array array = djl.newArray(manager == null ? djl.root : manager, bytes, storage);
        arrays.opened(array.manager, array.handle, false);
        return array;
    }

    /** The result of an operation, which goes on its operand's manager. */
    public Array result(Array operand) {
        return result(operand, operand.bytes);
    }

    public Array result(Array operand, long bytes) {
        arrays.operandUsed(operand.handle);
        return array(operand.manager, bytes);
    }

    /** A part of the operand, with a size of its own and all of the operand's storage. */
    public Array view(Array operand, long bytes) {
        arrays.operandUsed(operand.handle);
        return open(operand.manager, bytes, operand.storage);
    }

    public Array named(Array array) {
        array.named = true;
        recorder.arrays().markNamed(array);
        return array;
    }

    /** As a backward gives it one, which the agent does not see. */
    public void giveGradient(Array array) {
        recorder.arrays().gradientWanted(array);
        djl.setGradient(array, new FakeDjl.Storage(array.bytes));
    }

    /** As cure=leaks does. */
    public void sweep() {
        recorder.arrays().retention().sweepBegins();
        for (Array array : djl.openArrays()) {
            if (!kept.contains(array) && !array.named) {
                recorder.arrays().retention().arraySwept(array.handle, (line, bytes) -> {});
                close(array);
            }
        }
    }

    public Census census() {
        return recorder.takeCensus().orElseThrow();
    }

    /** A forward in training mode that records no graph. */
    public void rolloutForward() {
        recorder.modelCalls().forwardStarted(this, true, List.of());
        recorder.modelCalls().forwardEnded(this, List.of(), List.of());
    }

    public void evaluate() {
        recorder.modelCalls().forwardStarted(this, false, List.of());
        recorder.modelCalls().forwardEnded(this, List.of(), List.of());
    }

    public Array parameter(Manager model, long bytes) {
        return markParameter(array(model, bytes));
    }

    public Array markParameter(Array array) {
        recorder.arrays().markParameter(array);
        return array;
    }

    /** Returns the parameter that takes the old one's place. */
    public Array load(Array old) {
        recorder.checkpointStarted(() ->
                new Transfer("Model.load", Transfer.Route.LOAD_PARAMETERS, List.of(), List.of(), 1, null, "", false));
        recorder.arrays().markReplaced(old);
        Array loaded = parameter(old.manager, old.bytes);
        recorder.checkpointEnded(false);
        return loaded;
    }

    public void attach(Array array, Manager manager) {
        detach(array);
        array.manager = manager;
        manager.resources.add(array);
        arrays.moved(array, manager);
    }

    public void detach(Array array) {
        if (array.manager != null) {
            array.manager.resources.remove(array);
        }
        array.manager = null;
        arrays.moved(array, null);
    }

    public void close(Object resource) {
        kept.remove(resource);
        if (resource instanceof Array array) {
            arrays.closing(array.handle);
            djl.delete(array);
        } else if (resource instanceof Manager manager) {
            arrays.managerClosing(manager);

            manager.resources.forEach(this::close);
            manager.parent.resources.remove(manager);
            arrays.managerClosed();
        }
    }

    /** A training step, with a batch that closes after it. */
    public void step(Manager model) {
        Manager batch = manager(model, "scope");
        recorder.modelCalls().forwardStarted(this, true, List.of());
        recorder.modelCalls().forwardEnded(this, List.of(), List.of(array(batch, MIB)));
        recorder.modelCalls().backwardStarted();
        recorder.modelCalls().backwardEnded();
        recorder.optimizerCalls().stepStarted();
        recorder.optimizerCalls().stepEnded(false);
        close(batch);
    }

    /** A whole run, with {@code each} before every step. */
    public Outcome train(Manager model, int steps, IntConsumer each) {
        for (int step = 1; step <= steps; step++) {
            each.accept(step);
            step(model);
        }
        return finish();
    }

    public void epochBegins() {
        recorder.optimizerCalls().iteratorOpened();
    }

    public void request() {
        request(() -> {});
    }

    public void request(Runnable forward) {
        recorder.modelCalls().predictStarted(null, 1);
        recorder.modelCalls().forwardStarted(this, false, List.of());
        forward.run();
        recorder.modelCalls().forwardEnded(this, List.of(), List.of());
        recorder.modelCalls().predictEnded(false);
    }

    /** A request to the block that has this one weight. {@code after} is its translator's {@code processOutput}. */
    public void request(Array weight, Runnable forward, Runnable after) {
        recorder.modelCalls().predictStarted(null, 1);
        recorder.modelCalls().forwardStarted(weight, false, List.of());
        forward.run();
        recorder.modelCalls().forwardEnded(weight, List.of(), List.of());
        after.run();
        recorder.modelCalls().predictEnded(false);
    }

    public void requestTo(Manager model) {
        recorder.modelCalls().predictStarted(recorder.arrays().models().serving(model), 1);
        recorder.modelCalls().predictEnded(false);
    }

    /** On a host that is then full. */
    public void refuse(long bytes) {
        recorder.endings()
                .thrown(new IllegalStateException(
                        "DefaultCPUAllocator: can't allocate memory: you tried to allocate " + bytes + " bytes."));
    }

    public Outcome finish() {
        recorder.finish(rules::finish);
        return new Outcome(0, "", "", records);
    }

    /** The rules see steps of a fixed length, on a host where only the arrays take memory. */
    @Override
    public void accept(TraceRecord record) {
        output(record);
        if (record instanceof Failure failure) {
            HostMemory full = new HostMemory(djl.allocated(), djl.allocated(), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
            rules.accept(new Failure(
                    failure.time(),
                    failure.phase(),
                    failure.message(),
                    full,
                    failure.sites(),
                    failure.devices(),
                    failure.inputs(),
                    failure.inputSites(),
                    failure.held()));
            return;
        }
        rules.accept(
                record instanceof Step step
                        ? new Step(
                                step.kind(),
                                step.step(),
                                time += STEP_MICROS,
                                step.thread(),
                                step.devices(),
                                new HostMemory(
                                        step.devices().get(0).allocated(),
                                        limit,
                                        0,
                                        0,
                                        0,
                                        0,
                                        buffers,
                                        buffers,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0),
                                step.phases(),
                                step.arrays(),
                                step.managers(),
                                step.inputs())
                        : record);
    }

    private void output(TraceRecord record) {
        records.add(record);
        live.accept(record);
    }

    @Override
    public void flush() {}

    @Override
    public Optional<String> failureIn(String error) {
        return OomMessage.excerpt(error);
    }

    @Override
    public void versions(Map<String, String> versions) {}

    @Override
    public void notice(String message) {}
}
