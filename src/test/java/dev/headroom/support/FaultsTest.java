package dev.headroom.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

@Isolated
class FaultsTest {
    private final List<String> log = new CopyOnWriteArrayList<>();

    @BeforeEach
    @AfterEach
    void reset() {
        Faults.reset();
    }

    @Test
    void anErrorIsReportedOnceThoughASecondThreadAsksMeanwhile() throws InterruptedException {
        Thread second = new Thread(() -> Faults.reportFirst(log::add));
        Faults.add(new OutOfMemoryError());

        Faults.reportFirst(line -> {
            second.start();
            while (second.getState() == Thread.State.RUNNABLE) {
                Thread.onSpinWait();
            }
            log.add(line);
        });
        second.join();

        assertThat(log).singleElement().asString().contains("the heap ran out");
    }

    @Test
    void aReportThatFindsTheHeapFullIsMadeLater() {
        Faults.add(new IllegalStateException("the first"));

        assertThatThrownBy(() -> Faults.reportFirst(line -> {
                    throw new OutOfMemoryError();
                }))
                .isInstanceOf(OutOfMemoryError.class);
        Faults.add(new IllegalStateException("the second"));
        Faults.reportFirst(log::add);

        assertThat(log).singleElement().asString().contains("the first");
    }
}
