package dev.headroom.output;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Records;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Step;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class LogFilterTest {
    private static List<Long> loggedOf(long every, long seconds, LongUnaryOperator peakAt) {
        LogFilter filter = new LogFilter(every);
        return LongStream.rangeClosed(1, seconds)
                .filter(second -> filter.wants(new Step(
                        Kind.PREDICT,
                        second,
                        1_000_000 * second,
                        "main",
                        List.of(new DeviceMemory("cuda:0", 0, 0, peakAt.applyAsLong(second), 0, 0, 0, 0, 0, 0, 0)),
                        Records.HOST,
                        List.of(),
                        0,
                        0,
                        List.of())))
                .boxed()
                .toList();
    }

    @Test
    void aHealthyServiceGetsItsFirstStepsAndThenALineAnHour() {
        assertThat(loggedOf(0, 10_000, second -> GIB - second % 7 * 10 * MIB))
                .containsExactly(1L, 2L, 3L, 3603L, 7203L);
    }

    @Test
    void aRealChangeGetsOneLine() {
        assertThat(loggedOf(0, 1000, second -> second >= 500 && second % 2 == 0 ? 2 * GIB : GIB))
                .containsExactly(1L, 2L, 3L, 500L);
    }

    @Test
    void logEveryIsNotThinned() {
        assertThat(loggedOf(100, 300, second -> GIB)).containsExactly(100L, 200L, 300L);
    }
}
