package dev.headroom.plan;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Profile.Piece;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReliefTest {
    private static final long BATCH = 7;
    private static final long RESULT = BATCH * 2 * MIB;

    /** Each block makes one result. Autograd has those whose block ends in "!". */
    private static long resultsAtThePeak(Kind kind, Relief relief, String... blocks) {
        List<Profile.Place> places = new ArrayList<>();
        List<Piece> pieces = new ArrayList<>();
        for (String block : blocks) {
            pieces.add(new Piece(
                    RESULT,
                    0,
                    1 + places.size(),
                    0,
                    Part.ACTIVATION,
                    places.size(),
                    List.of(BATCH, MIB / 2),
                    !block.endsWith("!"),
                    false));
            places.add(new Profile.Place(Phase.FORWARD, block, ""));
        }
        Profiles profiles = new Profiles();
        profiles.accept(new Profile(
                kind,
                2,
                0,
                "cuda:0",
                List.of(List.of(BATCH, 8L)),
                0,
                false,
                Phase.NONE,
                0,
                false,
                false,
                Profile.Workspaces.NONE,
                false,
                Profile.Training.UNKNOWN,
                places,
                pieces));
        Planner planner = Planner.of(List.of(profiles), Refusal.NONE).orElseThrow();
        return planner.peak(planner.asRun().with(relief), true) / RESULT;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        PREDICT | NONE        | 5 | net/a net/b net/c net/d net/e
        PREDICT | ACTIVATIONS | 2 | net/a net/b net/c net/d net/e
        PREDICT | ACTIVATIONS | 3 | net/a net/b/x net/b/y net/b/z net/c
        PREDICT | ACTIVATIONS | 5 | net/a net/b/key net/b/query net/b net/b net/c net/d
        TRAIN   | ACTIVATIONS | 5 | net/a! net/b net/c! net/d net/e! net/f net/g!
        TRAIN   | OFFLOAD     | 3 | net/a! net/b net/c! net/d net/e! net/f net/g!
        """)
    void aResultLastsUntilItsBlockOrAutogradHasDoneWithIt(Kind kind, Relief relief, long results, String blocks) {
        assertThat(resultsAtThePeak(kind, relief, blocks.split(" "))).isEqualTo(results);
    }
}
