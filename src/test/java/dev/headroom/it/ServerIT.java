package dev.headroom.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Jvm;
import dev.headroom.harness.Outcome;
import dev.headroom.trace.Cleared;
import dev.headroom.trace.Finding;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ServerIT {
    @TempDir
    Path folder;

    /** Without this setting glibc really does strand memory among so many threads, and that is rightly reported. */
    private Outcome serve(String scenario) throws Exception {
        return Jvm.in(folder)
                .env("MALLOC_MMAP_THRESHOLD_", "131072")
                .run("Servers." + scenario)
                .clean();
    }

    @ParameterizedTest
    @ValueSource(strings = {"risingLoad", "risingLoadOnTorchScript", "threadPerRequest", "growingSessionsAfterARush"})
    @Tag("slow")
    void requestsUnderWayAreNoLeak(String scenario) throws Exception {
        assertThat(serve(scenario).all(Finding.class)).isEmpty();
    }

    @Test
    void aLeakIsFoundAmongThemAndStandsWhenTheLoadEnds() throws Exception {
        assertFound("keptOutputs", "leak", "left on the model's manager");
    }

    private void assertFound(String scenario, String rule, String detail) throws Exception {
        Outcome run = serve(scenario);

        assertThat(run.all(Finding.class)).extracting(Finding::rule).containsOnly(rule);
        assertThat(run.finding(rule).sites()).first().isIn(Jvm.culprits(scenario));
        assertThat(run.finding(rule).detail()).contains(detail);
        assertThat(run.all(Cleared.class)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "unclosedReplies, leak, opened and never closed",
        "keptByIdlePool, leak, left on the model's manager",
        "keptScalars, handle-leak, left on the model's manager"
    })
    @Tag("slow")
    void soIsOneOfRepliesOfAnIdlePoolOrOfScalars(String scenario, String rule, String detail) throws Exception {
        assertFound(scenario, rule, detail);
    }
}
