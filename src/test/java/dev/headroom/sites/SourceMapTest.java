package dev.headroom.sites;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.trace.Allocations.Frame;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SourceMapTest {
    private static final SourceMap MAP = new SourceMap("""
        SMAP
        Train.kt
        Kotlin
        *S Kotlin
        *F
        + 1 Train.kt
        TrainKt
        + 2 Fill.kt
        FillKt
        + 3 _Collections.kt
        kotlin/collections/CollectionsKt___CollectionsKt
        *L
        1#1,26:1
        5#2,2:27
        1863#3,2:29
        *S KotlinDebug
        *F
        + 1 Train.kt
        TrainKt
        *L
        12#1:27,2
        20#1:29,2
        *E
        """);

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {"7 | [Train.kt:7]", "28 | [Fill.kt:6, Train.kt:12]", "30 | [Train.kt:20]", "99 | [Train.kt:99]"})
    void givesTheLinesThatTheAuthorWrote(int compiled, String lines) {
        assertThat(MAP.resolve(new Frame("Train.kt", compiled, "TrainKt.main"))).hasToString(lines);
    }
}
