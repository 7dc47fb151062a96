package dev.headroom.output;

import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.util.function.Consumer;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Event;
import jdk.jfr.EventType;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.jspecify.annotations.Nullable;

/** Steps and findings as events in any recording that is running. */
final class JfrEvents implements Consumer<TraceRecord> {
    private final EventType steps = EventType.getEventType(StepEvent.class);
    private final EventType findings = EventType.getEventType(FindingEvent.class);

    /** Null until the application, or its operator, has started JFR: starting it here would cost every run. */
    static @Nullable Consumer<TraceRecord> ifInUse() {
        return FlightRecorder.isInitialized() ? new JfrEvents() : null;
    }

    @Override
    public void accept(TraceRecord record) {
        if (record instanceof Step step && steps.isEnabled()) {
            for (int i = 0; i < step.devices().size(); i++) {
                commit(step, step.devices().get(i));
            }
        } else if (record instanceof Finding finding && findings.isEnabled()) {
            FindingEvent event = new FindingEvent();
            event.rule = finding.rule();
            event.level = finding.isWarning() ? "warn" : "note";
            event.step = finding.step();
            event.device = finding.device();
            event.bytes = finding.bytes();
            event.sites = String.join(", ", finding.sites());
            event.message = finding.message();
            event.fix = finding.fix();
            event.commit();
        }
    }

    private static void commit(Step step, DeviceMemory device) {
        StepEvent event = new StepEvent();
        event.kind = step.kind().toString();
        event.step = step.step();
        event.device = device.name();
        event.allocated = device.allocated();
        event.reserved = device.reserved();
        event.peak = device.peak();
        event.retained = device.retained();
        event.rss = step.host().rss();
        event.commit();
    }

    @Name("dev.headroom.Step")
    @Label("Step")
    @Category("Headroom")
    @StackTrace(false)
    static final class StepEvent extends Event {
        String kind = "";
        long step;
        String device = "";

        @DataAmount
        long allocated;

        @DataAmount
        long reserved;

        @DataAmount
        long peak;

        @DataAmount
        long retained;

        @DataAmount
        long rss;
    }

    @Name("dev.headroom.Finding")
    @Label("Finding")
    @Category("Headroom")
    @StackTrace(false)
    static final class FindingEvent extends Event {
        String rule = "";
        String level = "";
        long step;
        String device = "";

        @DataAmount
        long bytes;

        String sites = "";
        String message = "";
        String fix = "";
    }
}
