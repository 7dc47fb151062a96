package dev.headroom.rules.leak;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.trace.Finding;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The program keeps more arrays than a walk of the heap has time to note. */
class BesideADatasetTest {
    private final Job job = new Job();
    private final Manager model = job.keep(job.model("net"));

    @BeforeEach
    void load() {
        job.mostNoted = 10_000;
        for (int sample = 0; sample < 60_000; sample++) {
            job.keep(job.array(model, 16));
        }
    }

    private List<Finding> train(Runnable each) {
        for (int step = 0; step < 40; step++) {
            each.run();
            job.step(model);
        }
        return job.finish().tally().standing().stream()
                .filter(finding -> finding.rule().equals("leak"))
                .toList();
    }

    @Test
    void garbageIsProven() {
        assertThat(train(() -> job.array(model, 4 * MIB)))
                .singleElement()
                .matches(leak -> leak.isWarning() && leak.detail().contains("can no longer reach"));
    }

    @Test
    void whatIsKeptIsNamed() {
        assertThat(train(() -> job.keep(job.array(model, 4 * MIB))))
                .singleElement()
                .matches(note -> !note.isWarning() && note.detail().contains(Job.KEEPER));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aViewKeepsItsBaseWhereverItLies(boolean isDetached) {
        Manager other = job.keep(job.manager("other"));

        List<Finding> leaks = train(() -> {
            Array base = job.array(model, 4 * MIB);
            Array view = job.keep(job.view(base, 4));
            if (isDetached) {
                job.detach(view);
            } else {
                job.attach(view, other);
            }
        });

        assertThat(leaks).isNotEmpty().noneMatch(Finding::isWarning);
    }
}
