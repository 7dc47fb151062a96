package dev.headroom.review;

import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.End;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Pulse;
import dev.headroom.trace.Step;
import dev.headroom.trace.Thinned;
import dev.headroom.trace.TraceRecord;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How things stood at the end of the trace. */
final class LastMoment implements Consumer<TraceRecord> {
    long time;
    Phase phase = Phase.NONE;
    Kind kind = Kind.TICK;
    long step;
    HostMemory host = HostMemory.UNKNOWN;

    /** How much the resident size rose with the last reading. */
    long lastRise;

    /** A save or load that has not ended. */
    @Nullable
    Checkpoint checkpoint;

    /** The size of one host copy of the model. */
    long copyBytes;

    @Override
    public void accept(TraceRecord record) {
        if (record instanceof Step ended) {
            see(ended.time(), ended.host());
            phase = Phase.NONE;
            // Training is what people count in, and any step is better than a tick.
            if (ended.kind().compareTo(kind) <= 0) {
                kind = ended.kind();
                step = ended.step();
            }
        } else if (record instanceof Pulse pulse) {
            see(pulse.time(), pulse.host());
            phase = pulse.phase();
        } else if (record instanceof Checkpoint begin) {
            see(begin.time(), begin.host());
            checkpoint = begin;
            copyBytes = begin.onDevice() > 0 ? begin.onDevice() : copyBytes;
        } else if (record instanceof CheckpointEnd end) {
            see(end.time(), end.host());
            checkpoint = checkpoint != null && checkpoint.time() != end.start() ? checkpoint : null;
            phase = Phase.NONE;
        } else if (record instanceof Thinned) {
            // Its end may be among what was removed.
            checkpoint = null;
        } else if (record instanceof End end) {
            time = Math.max(time, end.time());
        }
    }

    private void see(long now, HostMemory latest) {
        time = now;
        lastRise = host.rss() == 0 ? 0 : latest.rss() - host.rss();
        host = latest;
    }
}
