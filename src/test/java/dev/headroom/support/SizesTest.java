package dev.headroom.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.LongRange;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SizesTest {
    @ParameterizedTest
    @CsvSource({
        "512m, 536870912",
        "2 GiB, 2147483648",
        "1.5GB, 1500000000",
        "16Gi, 17179869184",
        ".5k, 512",
        "' 7 bytes ', 7",
        "1T, 1099511627776"
    })
    void readsSizesAsPeopleTypeThem(String text, long bytes) {
        assertThat(Sizes.parse(text)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "-1g", "1,5GB", "1e9", "g", "9999999999t"})
    void refusesWhatIsNoSize(String text) {
        assertThatThrownBy(() -> Sizes.parse(text)).hasMessageContaining("'" + text + "' is not a size");
    }

    @ParameterizedTest
    @CsvSource({
        "0, 0 B",
        "8388608, 8.0 MiB",
        "1048575, 1.0 MiB",
        "268435456, 256 MiB",
        "1127428915, 1.05 GiB",
        "-2048, -2.0 KiB"
    })
    void writesAboutThreeDigits(long bytes, String text) {
        assertThat(Sizes.format(bytes)).isEqualTo(text);
    }

    @Property(seed = "1")
    void whatIsWrittenReadsBackClosely(@ForAll @LongRange(max = 1L << 50) long bytes) {
        assertThat(Sizes.parse(Sizes.format(bytes))).isBetween(bytes - bytes / 19, bytes + bytes / 19);
    }
}
