package dev.headroom.output;

import dev.headroom.support.Daemon;
import dev.headroom.support.Faults;
import dev.headroom.support.Text;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.End;
import dev.headroom.trace.Failure;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Notice;
import dev.headroom.trace.Tally;
import dev.headroom.trace.TraceRecord;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Sends each record everywhere that it should go. */
public final class Outputs implements Consumer<TraceRecord> {
    private static final long FLUSH_MILLIS = 500;

    /** Short enough that the summary still reaches the log before the exit stops waiting. */
    private static final long CLOSE_MILLIS = 400;

    private final Tally tally = new Tally();
    private final AtomicLong failures = new AtomicLong();
    private final LogFilter filter;
    private final Predicate<Finding> ignored;
    private volatile @Nullable Push push;
    private final RecordQueue log;
    private final @Nullable TraceOutput traceOutput;
    private final @Nullable RecordQueue trace;
    private final boolean hasJfr = ModuleLayer.boot().findModule("jdk.jfr").isPresent();
    private volatile @Nullable Consumer<TraceRecord> jfr;
    private @Nullable Closeable server;
    private boolean toldOfDrops;
    private boolean closed;

    /** {@code tracePath} is null for no trace. */
    public Outputs(@Nullable Path tracePath, long traceLimit, LogSettings settings, ClassLoader application) {
        filter = new LogFilter(settings.every());
        ignored = settings.ignored();
        traceOutput = tracePath == null ? null : new TraceOutput(tracePath, traceLimit, this::tell);
        trace = traceOutput == null ? null : new RecordQueue("trace", new Thinning(traceOutput, traceLimit));
        log = new RecordQueue(
                "log",
                new LogOutput(
                        settings.json() ? new JsonLog() : new LogTarget(application),
                        tally,
                        this::awaitTrace,
                        this::tracePath));
    }

    public void start() {
        log.start();
        if (trace != null) {
            trace.start();
        }
        lookForJfr();
    }

    public void serveMetrics(InetSocketAddress address) {
        Daemon.start("metrics", () -> {
            try {
                keep(new Metrics(tally, failures::get).serve(address));
            } catch (IOException | LinkageError e) {
                tell("cannot serve metrics on " + address.getHostString() + ":" + address.getPort() + ": "
                        + Text.reason(e) + ". The run goes on without them");
            }
        });
    }

    public void pushTo(URI endpoint) {
        push = new Push(endpoint, tally, failures::get, this::tell);
    }

    /** How long the exit may wait for the last push. */
    public long pushMillis() {
        return push == null ? 0 : Push.LAST_MILLIS;
    }

    private synchronized void keep(Closeable started) throws IOException {
        server = started;
        if (closed) {
            started.close();
        }
    }

    public void lookForJfr() {
        if (hasJfr && jfr == null) {
            jfr = JfrEvents.ifInUse();
        }
    }

    @Override
    public synchronized void accept(TraceRecord record) {
        if (closed) {
            return;
        }
        if (trace != null && !trace.add(record)) {
            tellOfDrops();
        }
        if (!count(record)) {
            return;
        }
        if (filter.wants(record)) {
            log.add(record);
        }
        Push pushing = push;
        if (pushing != null && record instanceof Finding finding) {
            pushing.add(finding);
        }
        Consumer<TraceRecord> recording = jfr;
        if (recording != null) {
            recording.accept(record);
        }
    }

    /** Keeps the metrics and the summary current between the statements that go into the trace. */
    public void refresh(TraceRecord record) {
        count(record);
    }

    /** Returns false for a finding that is ignored, which it may have become only now that it has its line. */
    private boolean count(TraceRecord record) {
        if (record instanceof Finding finding && ignored.test(finding)) {
            tally.accept(new Cleared(finding.id(), finding.step(), finding.time(), ""));
            return false;
        }
        if (record instanceof Failure) {
            failures.incrementAndGet();
        }
        tally.accept(record);
        return true;
    }

    public Tally tally() {
        return tally;
    }

    private synchronized void tellOfDrops() {
        if (!toldOfDrops) {
            toldOfDrops = true;
            tell("the trace's target does not keep up, so records are lost; the log goes on");
        }
    }

    /** For the log alone, since it is about another output. */
    private void tell(String message) {
        log.add(new Notice(0, message));
    }

    /** Where the trace really goes, once it has been opened. */
    public Optional<Path> tracePath() {
        return traceOutput == null ? Optional.empty() : traceOutput.path();
    }

    private void awaitTrace() {
        if (trace != null) {
            trace.await(FLUSH_MILLIS);
        }
    }

    /** Waits for the trace and the log, unless they are known to be stuck. */
    public void flush() {
        awaitTrace();
        log.await(FLUSH_MILLIS);
    }

    /** Takes no more records. The end record goes to the log only in {@link #close}, after what the trace has to say. */
    public synchronized End end(long time, boolean detached) {
        End end = new End(time, Faults.count(), trace == null ? 0 : trace.dropped(), detached);
        closed = true;
        if (trace != null) {
            trace.add(end);
            trace.close();
        }
        return end;
    }

    public void close(End end) throws IOException {
        if (trace != null && !trace.await(CLOSE_MILLIS)) {
            tellOfDrops();
        }
        Push pushing = push;
        if (pushing != null) {
            pushing.finish();
        }
        log.add(end);
        log.close();
        log.await(FLUSH_MILLIS);
        synchronized (this) {
            if (server != null && end.detached()) {
                server.close();
            }
        }
    }
}
