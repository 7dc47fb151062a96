package dev.headroom;

import dev.headroom.instrument.Djl;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.HostProbe;
import dev.headroom.support.Version;
import dev.headroom.trace.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Gathers the run record. */
final class RunFacts {
    /** The only variables that are recorded: any other may hold a secret. */
    private static final List<String> ALLOCATOR_SETTINGS = List.of(
            "PYTORCH_CUDA_ALLOC_CONF",
            "PYTORCH_NO_CUDA_MEMORY_CACHING",
            "MALLOC_ARENA_MAX",
            "MALLOC_MMAP_THRESHOLD_",
            "MALLOC_TRIM_THRESHOLD_");

    private RunFacts() {}

    static Run gather(Djl djl, Allocators allocators, HostProbe host, boolean attached) {
        Map<String, String> versions = new TreeMap<>(djl.versions());
        versions.put("headroom", Version.get());
        versions.put("jvm", System.getProperty("java.runtime.version"));
        versions.put("os", System.getProperty("os.name") + " " + System.getProperty("os.arch"));
        Map<String, String> settings = new TreeMap<>();
        for (String name : ALLOCATOR_SETTINGS) {
            Optional.ofNullable(System.getenv(name)).ifPresent(value -> settings.put(name, value));
        }
        return new Run(
                Run.FORMAT,
                ProcessHandle.current().pid(),
                hostName(),
                Instant.ofEpochMilli(System.currentTimeMillis()).toString(),
                System.getProperty("user.dir"),
                !(allocators instanceof ExactAllocators),
                attached,
                Runtime.getRuntime().maxMemory(),
                host.directMax(),
                versions,
                settings);
    }

    /** InetAddress would ask a name server, which can take seconds. */
    private static String hostName() {
        try {
            return Files.readAllLines(Path.of("/proc/sys/kernel/hostname")).get(0);
        } catch (IOException noProc) {
            return Stream.of("HOSTNAME", "COMPUTERNAME")
                    .map(System::getenv)
                    .filter(Objects::nonNull)
                    .findFirst()
                    .orElse("localhost");
        }
    }
}
