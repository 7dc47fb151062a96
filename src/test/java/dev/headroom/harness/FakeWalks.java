package dev.headroom.harness;

import dev.headroom.harness.FakeDjl.Manager;
import dev.headroom.probe.Reachability;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Reaches what a {@link Job} says that it keeps. */
record FakeWalks(Job job) implements Reachability {
    @Override
    public Optional<Reached> ask() {
        return walk(job.kept);
    }

    @Override
    public Optional<Reached> askAbout(Supplier<Optional<Object[]>> arrays) {
        return arrays.get()
                .map(Set::of)
                .map(only -> walk(job.kept.stream()
                        .filter(each -> each instanceof Manager || only.contains(each))
                        .toList()))
                .orElseGet(this::ask);
    }

    private Optional<Reached> walk(Collection<Object> noted) {
        if (!job.walks || noted.size() > job.mostNoted) {
            return Optional.empty();
        }
        job.walksMade++;
        Set<Object> keys = new HashSet<>();
        for (Object resource : noted) {
            keys.add(job.djl.keyOf(resource));
            for (Manager manager = resource instanceof Manager own ? own : null;
                    manager != null;
                    manager = manager.parent) {
                keys.add(manager.id);
            }
        }
        return Optional.of(new Reached() {
            @Override
            public Set<Object> keys() {
                return keys;
            }

            @Override
            public String keeperOf(List<Object> wanted) {
                return job.namesAtOnce ? Job.KEEPER : "";
            }

            @Override
            public Supplier<String> laterKeeperOf(List<Object> wanted) {
                return () -> Job.KEEPER;
            }
        });
    }
}
