package dev.headroom.recorder.steps;

import static dev.headroom.support.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import dev.headroom.trace.Models;
import org.junit.jupiter.api.Test;

class ModelWatchTest {
    @Test
    void aModelThatComesAndGoesBetweenTwoRecordsHasItsWeightsInItsPeakOnce() {
        Job job = new Job();
        Manager canary = job.model("canary");
        job.parameter(canary, 3 * MIB);
        Array whileLoading = job.array(canary, 3 * MIB);
        job.requestTo(job.model("other"));
        job.close(whileLoading);
        job.requestTo(canary);
        job.close(canary);

        assertThat(job.finish().last(Models.class).models()).contains(new Models.Model("canary", 0, 1, 3 * MIB, true));
    }
}
