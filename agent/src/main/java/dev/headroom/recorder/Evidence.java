package dev.headroom.recorder;

import dev.headroom.trace.Census;
import dev.headroom.trace.Inquiry;
import java.util.List;
import java.util.Optional;

/** What the recorder can find out on request. Callers are inside a record's delivery, and so hold the meter's lock. */
public final class Evidence implements Inquiry {
    private final Recorder recorder;

    public Evidence(Recorder recorder) {
        this.recorder = recorder;
    }

    @Override
    public Optional<Census> census() {
        return recorder.censuses.forRule();
    }

    @Override
    public Optional<Census> routineCensus() {
        return recorder.censuses.forRoutine();
    }

    @Override
    public void suspect(Object rule, boolean suspicious) {
        if (recorder.origins.suspect(rule, suspicious) && recorder.window != null) {
            recorder.window.suspect(rule);
        }
    }

    @Override
    public boolean seesAllArrays() {
        return !recorder.tensors.table.isFull();
    }

    @Override
    public boolean haveStepsOverlapped() {
        return recorder.censuses.workers.haveOverlapped();
    }

    @Override
    public int workers() {
        return recorder.censuses.workers.count();
    }

    @Override
    public boolean isAnotherThreadInAModel() {
        return recorder.meter.isAnotherThreadInAModel();
    }

    @Override
    public List<String> currentLine() {
        return Origin.lines(recorder.origins.here());
    }
}
