package dev.headroom.probe;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.harness.FakeDjl;
import dev.headroom.harness.FakeDjl.Array;
import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.harness.Job;
import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The real walk, of this JVM's heap. */
class HeapWalkTest {
    private static final ThreadLocal<List<Array>> PER_THREAD = new ThreadLocal<>();

    private final Job job = new Job();
    private final Manager manager = job.manager("unnamed");
    private final FakeDjl djl = job.djl;

    private interface HasConstants {
        List<String> FIRST = List.of();
        List<String> SECOND = List.of();
    }

    private static class Base implements HasConstants {
        static int unrelated;
        final Object other = new Object();
    }

    private static final class Agent extends Base {
        final Deque<Transition> memory = new ArrayDeque<>();
    }

    private record Transition(Array state) {}

    @BeforeAll
    static void loadProbe(@TempDir Path folder) throws IOException {
        assumeTrue(System.getProperty("os.name").equals("Linux"), "the probe needs Linux");
        NativeProbe.load(new NativeLibraries(folder));
    }

    private Reachability.Reached walk() {
        return new HeapWalk(djl, 10_000).ask().orElseThrow();
    }

    @Test
    void findsExactlyWhatIsKeptAndNamesTheCollection() {
        Agent agent = new Agent();
        List<Object> kept = new ArrayList<>();
        List<Object> dropped = new ArrayList<>();
        for (int i = 0; i < 400; i++) {
            make(i % 20 == 0 ? agent : new Agent(), i % 20 == 0 ? kept : dropped);
        }

        Reachability.Reached reached = walk();

        assertThat(kept).allMatch(reached.keys()::contains);
        assertThat(dropped).noneMatch(reached.keys()::contains);
        assertThat(reached.keeperOf(kept)).isEqualTo("HeapWalkTest.Agent.memory (ArrayDeque)");
        Reference.reachabilityFence(agent);
    }

    @Test
    void askedAboutSomeArraysItPassesOverTheOthersAndTheQuestionKeepsNothing() {
        Agent agent = new Agent();
        List<Object> kept = new ArrayList<>();
        List<Object> dropped = new ArrayList<>();
        List<Object> notAsked = new ArrayList<>();
        for (int i = 0; i < 100; i++) {
            make(agent, kept);
            make(new Agent(), dropped);
            make(agent, notAsked);
        }

        Reachability.Reached reached = new HeapWalk(djl, 10_000)
                .askAbout(() -> Optional.of(arraysBut(notAsked)))
                .orElseThrow();

        assertThat(reached.keys())
                .containsAll(kept)
                .doesNotContainAnyElementsOf(dropped)
                .doesNotContainAnyElementsOf(notAsked);
        assertThat(reached.keeperOf(kept)).isEqualTo("HeapWalkTest.Agent.memory (ArrayDeque)");
        Reference.reachabilityFence(agent);
    }

    private Object[] arraysBut(List<Object> keys) {
        List<Object> arrays = new ArrayList<>();
        djl.forEachResource(manager, below -> {}, arrays::add);
        return arrays.stream().filter(array -> !keys.contains(djl.keyOf(array))).toArray();
    }

    private void make(Agent agent, List<Object> keys) {
        agent.memory.add(new Transition(job.array(manager, 4)));
        keys.add(djl.keyOf(agent.memory.getLast().state));
    }

    @Test
    void aWeakReferenceKeepsNothingButASoftOneAndAThreadLocalDo() {
        Reference<Array> weak = new WeakReference<>(job.array(manager, 4));
        Reference<Array> soft = new SoftReference<>(job.array(manager, 4));
        PER_THREAD.set(List.of(job.array(manager, 4)));

        Reachability.Reached reached = walk();

        assertThat(reached.keys().contains(djl.keyOf(weak.get()))).isFalse();
        assertThat(reached.keys().contains(djl.keyOf(soft.get()))).isTrue();
        assertThat(reached.keeperOf(List.of(djl.keyOf(PER_THREAD.get().get(0)))))
                .contains("Thread.threadLocals");
        PER_THREAD.remove();
    }

    @Test
    void aManagerKeepsItsParentButNoChild() {
        Object dropped = djl.keyOf(job.manager(manager, "dropped"));
        Manager own = job.manager(job.manager(manager, "parent"), "own");

        Set<Object> reached = walk().keys();

        assertThat(reached)
                .contains(djl.keyOf(own), djl.keyOf(djl.parentOf(own)))
                .doesNotContain(dropped);
    }
}
