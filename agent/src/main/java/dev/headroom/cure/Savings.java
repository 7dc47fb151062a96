package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.support.Sizes;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Cured;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** Adds up what one cure does. The trace hears of it whenever that has grown by a sixteenth. */
final class Savings {
    private final Cure cure;
    private final Cures.Listener listener;
    private final Wording wording;
    private final LongAdder count = new LongAdder();
    private final LongAdder bytes = new LongAdder();
    private volatile List<String> sites = List.of();
    private volatile boolean rescued;
    private volatile String exhausted = "";
    private @Nullable Cured stated;

    interface Wording {
        String of(long count, String size);
    }

    Savings(Cure cure, Cures.Listener listener, Wording wording) {
        this.cure = cure;
        this.listener = listener;
        this.wording = wording;
    }

    void add(long actions, long saved) {
        count.add(actions);
        bytes.add(saved);
    }

    void rescued() {
        rescued = true;
    }

    void exhausted(String why) {
        exhausted = why;
    }

    void at(List<String> lines) {
        sites = lines;
    }

    /** For a cure that acts in every run: a few bytes are not worth the one line that it gets in the log. */
    void publishIfNotable() {
        if (bytes.sum() >= MIB) {
            publish(false);
        }
    }

    /** Not while a record is being delivered, since that holds the recorder's lock. */
    synchronized void publish(boolean isLast) {
        long actions = count.sum();
        boolean hasNews = stated == null
                ? !exhausted.isEmpty()
                : rescued != stated.rescued() || !exhausted.equals(stated.exhausted());
        if (!hasNews && actions == (stated == null ? 0 : stated.count())) {
            return;
        }
        long saved = bytes.sum();
        Cured latest = new Cured(
                listener.time(),
                cure.toString(),
                actions,
                saved,
                sites,
                wording.of(actions, Sizes.format(saved)),
                rescued,
                exhausted);
        if (isLast
                || hasNews
                || stated == null
                || saved - stated.bytes() > stated.bytes() / 16
                || sites.size() > stated.sites().size()) {
            stated = latest;
            listener.state(latest);
        } else {
            listener.refresh(latest);
        }
    }
}
