package dev.headroom.recorder.steps;

import dev.headroom.ledger.Holdings;
import dev.headroom.ledger.OpenArrays;
import dev.headroom.trace.Models;
import dev.headroom.trace.TraceRecord;
import java.util.List;
import java.util.function.Consumer;

/** Records the models' figures, at most once a second and only when they have changed. */
final class ModelWatch {
    private static final long PERIOD_MICROS = 1_000_000;

    private final OpenArrays arrays;
    private final Meter meter;
    private final Consumer<TraceRecord> records;
    private List<Models.Model> recorded = List.of();
    private long recordedAt;

    ModelWatch(Sources sources, Meter meter, Consumer<TraceRecord> records) {
        arrays = sources.arrays();
        this.meter = meter;
        this.records = records;
    }

    void recordIfDue() {
        if (meter.time() - recordedAt > PERIOD_MICROS) {
            record();
        }
    }

    void measure() {
        if (arrays.canBeInspected()) {
            arrays.models().measure(new Holdings(meter.ledger));
        }
    }

    void record() {
        recordedAt = meter.time();
        if (!arrays.models().areWorthTelling()) {
            arrays.models().forgetClosed();
            return;
        }
        measure();
        List<Models.Model> latest = arrays.models().take();
        if (!latest.equals(recorded) && !(latest.isEmpty() && recorded.stream().allMatch(Models.Model::unloaded))) {
            records.accept(new Models(recordedAt, latest));
        }
        recorded = latest;
    }
}
