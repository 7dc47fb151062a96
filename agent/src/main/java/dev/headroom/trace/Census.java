package dev.headroom.trace;

import dev.headroom.support.Text;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Who holds the memory.
 *
 * @param awaitsBackward whether a collector has recorded graphs that a backward may yet need
 * @param buffers the lines that lately made tensors from direct buffers
 */
public record Census(
        Moment at,
        long step,
        long time,
        @Sparse boolean awaitsBackward,
        List<Split> devices,
        HostSplit host,
        List<Holder> holders,
        List<Family> managers,
        List<LiveTensor> largest,
        @Sparse List<Site> buffers)
        implements TraceRecord {

    public enum Moment {
        /** The fullest boundary between two phases. */
        PEAK,
        /** As a step begins. */
        BETWEEN,
        /** As a step ends, because a rule asked. */
        SUSPICION,
        FAILURE
    }

    /** A device's bytes by owner. The parts add up to {@code allocated}. */
    public record Split(
            String name,
            long allocated,
            long parameters,
            long gradients,
            long optimizer,
            long managed,
            long detached,
            long autograd,
            long other)
            implements Named {

        public static final String MANAGED = "arrays on managers";

        /** The parts under the names that people read, in a fixed order. */
        public Map<String, Long> parts() {
            Map<String, Long> parts = new LinkedHashMap<>();
            parts.put("parameters", parameters);
            parts.put("gradients", gradients);
            parts.put("optimizer state", optimizer);
            parts.put(MANAGED, managed);
            parts.put("detached arrays", detached);
            parts.put("held by autograd", autograd);
            parts.put("other", other);
            return parts;
        }
    }

    /** The resident bytes by owner. The parts add up to {@code rss}. */
    public record HostSplit(long rss, long tensors, long direct, long heap, long mallocFree, long other) {
        /** Pages that were never written are not resident, so each part is capped by what is left. */
        public static HostSplit of(HostMemory host, long cpuAllocated, long mallocFree) {
            long left = host.rss();
            long[] parts = {Math.max(0, cpuAllocated - host.buffers()), host.direct(), host.heap(), mallocFree};
            for (int i = 0; i < parts.length; i++) {
                parts[i] = Math.min(left, parts[i]);
                left -= parts[i];
            }
            return new HostSplit(host.rss(), parts[0], parts[1], parts[2], parts[3], left);
        }

        public Map<String, Long> parts() {
            Map<String, Long> parts = new LinkedHashMap<>();
            parts.put("tensors", tensors);
            parts.put("direct buffers", direct);
            parts.put("heap", heap);
            parts.put("free in malloc", mallocFree);
            parts.put("other", other);
            return parts;
        }
    }

    public enum Keeper {
        MANAGER,
        PARAMETERS,
        OPTIMIZER,
        DETACHED,
        /** Parameters whose place a later load has taken. */
        REPLACED,
        /** Host copies that a save made. */
        SAVE;

        /** In words, for a keeper whose arrays are on that manager. */
        public String describe(String manager) {
            return switch (this) {
                case MANAGER -> manager;
                case PARAMETERS -> "parameters";
                case OPTIMIZER -> "optimizer state";
                case DETACHED -> "detached";
                case REPLACED -> "replaced parameters";
                case SAVE -> "copies from saves";
            };
        }
    }

    /**
     * The open arrays of one keeper on one device. Each storage counts once, for its oldest array.
     *
     * @param manager the {@link Family} that they are attached to, where that is what keeps them
     * @param settled the bytes that are older than the current step, and not under way
     * @param underWay where several threads run models, how many of the arrays may belong to their current requests
     */
    public record Holder(
            Keeper keeper,
            @Sparse String manager,
            String device,
            long bytes,
            long settled,
            long arrays,
            @Sparse long underWay,
            List<Site> sites) {}

    /** The open managers that share a path of names, such as {@code model > trainer > batch}. */
    public record Family(String path, long open, List<Site> sites) {
        public static final String SEPARATOR = " > ";

        /** The name of a batch that DJL's loader has made, and the application has yet to take. */
        public static final String PREFETCHED = "prefetched batch";

        /** What stands in a path for a manager that has no name. */
        public static final String UNNAMED = "unnamed";

        public static String readable(String path) {
            return Stream.of(path.split(SEPARATOR, -1))
                    .map(name -> name.equals(UNNAMED) ? "an NDManager" : name)
                    .collect(Collectors.joining(SEPARATOR));
        }
    }

    /** How a line came to be responsible for an array or a manager. */
    public enum How {
        /** By a manager's factory method, so the line chose the manager. */
        MADE,
        /** By an operation, whose result inherits its first operand's manager. */
        COMPUTED,
        ATTACHED,
        DETACHED,
        /** By reading a device's tensor on the host. */
        COPIED
    }

    /** What one line accounts for, among the sampled. Sites stand in the order in which they first ran. */
    public record Site(
            String line,
            How how,
            long count,
            @Sparse long bytes,
            @Sparse String tensor) {}

    /** {@code count} tensors that are alike in size, holder and line. */
    public record LiveTensor(
            String device,
            long bytes,
            long count,
            String tensor,
            String holder,
            @Sparse String line) {}

    public Optional<Split> split(String device) {
        return devices.stream().filter(split -> split.name().equals(device)).findFirst();
    }

    /** For a {@link Keeper#describe description}: managers without a name are known by the line that created them. */
    public String readable(String holder) {
        List<String> lines = managers.stream()
                .filter(family -> family.path.equals(holder) && holder.endsWith(Family.UNNAMED))
                .flatMap(family -> family.sites.stream())
                .map(Site::line)
                .distinct()
                .limit(3)
                .toList();
        return lines.isEmpty()
                ? Family.readable(holder)
                : (lines.size() == 1 ? "the NDManager" : "the NDManagers") + " created at " + String.join(", ", lines);
    }

    /** Such as "as counted after step 7". */
    public String moment() {
        return "as counted "
                + (at == Moment.FAILURE
                        ? "at the failure"
                        : step > 0 ? "after step " + step : Text.seconds(time) + " into the run");
    }
}
