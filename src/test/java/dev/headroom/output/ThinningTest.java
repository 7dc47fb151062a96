package dev.headroom.output;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Records;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Models;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;
import org.junit.jupiter.api.Test;

class ThinningTest {
    private final List<TraceRecord> written = new ArrayList<>();
    private final Thinning thinning = new Thinning(
            new RecordQueue.Handler() {
                @Override
                public void handle(TraceRecord record) {
                    written.add(record);
                }

                @Override
                public void flush() {}

                @Override
                public void close() {}
            },
            256 * MIB);

    private static Step step(Kind kind, long number, long time, long peak, long low) {
        DeviceMemory device = new DeviceMemory("cuda:0", low, GIB, peak, low, 0, 0, 0, 0, 8 * GIB, 0);
        return new Step(kind, number, time, "main", List.of(device), Records.HOST, List.of(), 20, 3, List.of());
    }

    private static Step level(long number, long micros) {
        return step(Kind.TRAIN, number, number * micros, 9 * MIB, 4 * MIB);
    }

    private List<Long> numbersKeptOf(long first, long last, LongFunction<Step> steps) {
        for (long number = first; number <= last; number++) {
            thinning.handle(steps.apply(number));
        }
        thinning.flush();
        return written.stream().map(record -> ((Step) record).step()).toList();
    }

    @Test
    void theStartOfARunStaysWhole() {
        assertThat(numbersKeptOf(1, 6000, number -> level(number, 200)))
                .hasSize(5001)
                .endsWith(5000L, 6000L);
    }

    private void serve(long fromSecond, long toSecond, long peak) {
        for (long second = fromSecond; second < toSecond; second++) {
            for (long request = 10 * second; request < 10 * second + 10; request++) {
                thinning.handle(step(
                        Kind.PREDICT, request, 100_000 * request, peak - request % 7 * MIB, (4 + request % 5) * MIB));
            }
            thinning.handle(
                    new Models(1_000_000 * second, List.of(new Models.Model("ranker", MIB, second, MIB, false))));
            thinning.flush();
        }
    }

    @Test
    void aSteadyServiceWritesLessThanItsLimitInFourWeeks() throws IOException {
        serve(0, 24 * 3600, 90 * MIB);
        int firstDay = Records.bytes(written).length;
        written.clear();
        serve(24 * 3600, 25 * 3600, 90 * MIB);

        assertThat(firstDay + 27L * 24 * Records.bytes(written).length).isLessThan(256 * MIB * 3 / 4);
        assertThat(written).hasSizeGreaterThan(2 * 60);
    }

    @Test
    void aNewHeightIsWrittenAtOnceHoweverOldTheRunIs() {
        serve(100_000, 100_003, 90 * MIB);
        written.clear();
        serve(100_003, 100_004, 90 * MIB);
        assertThat(written).isEmpty();

        serve(100_004, 100_005, 95 * MIB);

        assertThat(written)
                .anyMatch(record ->
                        record instanceof Step step && step.devices().get(0).peak() == 95 * MIB);
    }

    @Test
    void fastStepsKeepTheirPeakTheirLowPointAndTheirCount() {
        assertThat(numbersKeptOf(
                        9000,
                        9900,
                        number -> step(
                                Kind.TRAIN,
                                number,
                                200 * number,
                                number == 9700 ? 10 * MIB : 9 * MIB,
                                number == 9300 ? MIB : 4 * MIB)))
                .containsExactly(9300L, 9700L, 9900L);
    }

    @Test
    void eachKindKeepsItsLastAndAFindingKeepsItsPlace() {
        List<TraceRecord> records = new ArrayList<>();
        for (long number = 9000; number < 9010; number++) {
            records.add(level(number, 200));
            records.add(step(Kind.PREDICT, number, 200 * number + 100, MIB, MIB));
        }
        records.add(Records.warning(1, "leak", "cuda:0", MIB));
        records.forEach(thinning::handle);

        assertThat(written).containsExactly(records.get(18), records.get(19), records.get(20));
    }
}
