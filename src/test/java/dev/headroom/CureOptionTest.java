package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.trace.Cure;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CureOptionTest {
    private static Options parse(String argument) {
        return new Options(argument, new Properties(), Map.of());
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "trace=off | []",
                "cure=off | []",
                "cure=all | [checkpoints, buffers, fragmentation, leaks, activations, offload]",
                "cure=on | [checkpoints, buffers, fragmentation, leaks, activations, offload]",
                "cure=leaks | [buffers, leaks]",
                "cure=offload | [buffers, leaks, activations, offload]",
                "cure=ALL + Validation | [checkpoints, buffers, fragmentation, leaks, activations, offload, validation]",
                "cure=buffers,checkpoints,trace=off | [checkpoints, buffers]",
                "cure=\"buffers, checkpoints\" | [checkpoints, buffers]",
                "cure=buffers checkpoints | [checkpoints, buffers]"
            })
    void takesNamesAsPeopleTypeThem(String argument, String cures) {
        assertThat(parse(argument).cure.fromTheStart()).hasToString(cures);
        assertThat(parse(argument).problems).isEmpty();
    }

    @Test
    void anUnknownNameGetsTheRightOnesAndTheRestHold() {
        Options options = parse("cure=leak+checkpoints");

        assertThat(options.cure.fromTheStart()).containsExactly(Cure.CHECKPOINTS);
        assertThat(options.problems)
                .singleElement()
                .asString()
                .contains("'leak'", "checkpoints, buffers, fragmentation, leaks, activations, offload, validation");
    }
}
