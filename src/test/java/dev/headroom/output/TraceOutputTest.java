package dev.headroom.output;

import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.Outcome;
import dev.headroom.harness.Records;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Notice;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TraceOutputTest {
    @Test
    void aTraceThatFindingsHaveFilledKeepsThemAndSaysOnceThatStepsAreLost(@TempDir Path folder) throws IOException {
        Path path = folder.resolve("run.jsonl");
        List<String> log = new ArrayList<>();
        TraceOutput output = new TraceOutput(path, MIB, log::add);
        int steps = 8000;

        output.handle(Records.RUN);
        for (int step = 1; step <= steps; step++) {
            output.handle(Records.step(step, GIB));
            output.handle(Records.warning(step, "leak", "cuda:0", step));
        }
        output.handle(Records.END);
        output.flush();
        output.close();

        Outcome trace = Outcome.of(path).clean();
        assertThat(trace.all(Finding.class)).hasSize(steps);
        assertThat(trace.all(Notice.class))
                .singleElement()
                .extracting(Notice::message)
                .asString()
                .contains("further steps are lost");
        assertThat(log).singleElement().asString().contains(path + " is at its limit");
    }
}
