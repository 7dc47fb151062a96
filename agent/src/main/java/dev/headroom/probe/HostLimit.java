package dev.headroom.probe;

import static dev.headroom.support.Sizes.KIB;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The limit on host memory that binds: the tightest cgroup's, in version 1 or 2, else the machine's. */
final class HostLimit {
    private final NumberFile machine;
    private @Nullable Cgroup cgroup;

    private record Cgroup(NumberFile limit, NumberFile stat, String anonymous, String shared) {}

    /** {@code root} is the file system's root, or a folder that stands in for it. */
    HostLimit(Path root) {
        machine = new NumberFile(root.resolve("proc/meminfo"));
        for (String line : membership(root)) {
            String[] fields = line.split(":", 3);
            if (fields.length == 3 && fields[1].isEmpty()) {
                climb(root.resolve("sys/fs/cgroup"), fields[2], "memory.max", "anon ", "shmem ");
            } else if (fields.length == 3 && ("," + fields[1] + ",").contains(",memory,")) {
                climb(
                        root.resolve("sys/fs/cgroup/memory"),
                        fields[2],
                        "memory.limit_in_bytes",
                        "total_rss ",
                        "total_shmem ");
            }
        }
    }

    private static List<String> membership(Path root) {
        try {
            return Files.readAllLines(root.resolve("proc/self/cgroup"));
        } catch (IOException noCgroups) {
            return List.of();
        }
    }

    /** A parent's limit binds too. In a container the path may be the host's, and only the mount's root exists. */
    private void climb(Path mount, String path, String limitFile, String anonymous, String shared) {
        Path group = mount.resolve(path.substring(1)).normalize();
        for (group = group.startsWith(mount) ? group : mount;
                group != null && group.startsWith(mount);
                group = group.getParent()) {
            NumberFile limit = new NumberFile(group.resolve(limitFile));
            long bytes = limit.refresh().get("");
            if (bytes > 0 && bytes < limit()) {
                closeCgroup();
                cgroup = new Cgroup(limit, new NumberFile(group.resolve("memory.stat")), anonymous, shared);
            } else {
                limit.close();
            }
        }
    }

    /** 0 where there is no /proc. A container's limit can change while it runs. */
    long limit() {
        long contained = cgroup == null ? 0 : cgroup.limit.refresh().get("");
        return contained > 0 ? contained : machine.refresh().get("MemTotal:") * KIB;
    }

    /** What all processes under the limit hold, leaving out the page cache, which the kernel takes back first. */
    long used() {
        if (cgroup != null) {
            return cgroup.stat.refresh().get(cgroup.anonymous) + cgroup.stat.get(cgroup.shared);
        }
        long available = machine.refresh().get("MemAvailable:");
        return available == 0 ? 0 : (machine.get("MemTotal:") - available) * KIB;
    }

    void close() {
        machine.close();
        closeCgroup();
    }

    private void closeCgroup() {
        if (cgroup != null) {
            cgroup.limit.close();
            cgroup.stat.close();
        }
    }
}
