package dev.headroom.cure;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.NativeOffload;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Settings;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The cures that can be given in this JVM, of those that were asked for.
 *
 * @param settings as the cures leave them
 */
public record Treatment(Set<Cure> cures, Settings settings, boolean switchedSegments) {
    /**
     * Switches the CUDA allocator too, which cannot wait. {@code unwoven} says for a cure which hook it lacks, and {@code
     * notices} is told why one stays off.
     */
    public static Treatment begin(
            Set<Cure> wanted,
            Map<Cure, String> unwoven,
            Map<String, String> versions,
            Allocators allocators,
            Settings settings,
            Consumer<String> notices) {
        if (wanted.isEmpty()) {
            return new Treatment(wanted, settings, false);
        }
        Optional<String> obstacle = Cure.obstacle(versions, !(allocators instanceof ExactAllocators));
        if (obstacle.isPresent()) {
            notices.accept(staysOff(wanted, obstacle.get()));
            return new Treatment(Set.of(), settings, false);
        }
        Set<Cure> cures = EnumSet.copyOf(wanted);
        cures.removeAll(unwoven.keySet());
        unwoven.forEach((cure, lack) -> notices.accept(staysOff(Set.of(cure), lack)));
        if (cures.contains(Cure.BUFFERS)) {
            DirectBuffers.obstacle().ifPresent(why -> {
                cures.remove(Cure.BUFFERS);
                notices.accept(staysOff(Set.of(Cure.BUFFERS), why));
            });
        }
        boolean hasCuda = allocators instanceof ExactAllocators exact && exact.hasCuda();
        if (cures.contains(Cure.OFFLOAD) && !NativeOffload.connect(hasCuda)) {
            cures.remove(Cure.OFFLOAD);
            notices.accept(staysOff(Set.of(Cure.OFFLOAD), "this build of libtorch lacks a function that it needs"));
        }
        removeUnsupported(cures, notices);
        Settings after = cures.contains(Cure.FRAGMENTATION) && hasCuda
                ? FragmentationCure.switchSegments(
                        settings,
                        why -> notices.accept("cure=fragmentation leaves the CUDA allocator as it is: " + why))
                : settings;
        return new Treatment(cures, after, !after.equals(settings));
    }

    private static void removeUnsupported(Set<Cure> cures, Consumer<String> notices) {
        Set<Cure> unsupported = EnumSet.noneOf(Cure.class);
        for (Cure cure : Cure.values()) {
            if (cure.needs().filter(needed -> !cures.contains(needed)).isPresent() && cures.remove(cure)) {
                unsupported.add(cure);
            }
        }
        unsupported.stream()
                .findFirst()
                .flatMap(Cure::needs)
                .ifPresent(missing -> notices.accept(staysOff(unsupported, "it is unsafe without " + missing)));
    }

    private static String staysOff(Set<Cure> cures, String why) {
        return "cure=" + String.join("+", names(cures)) + " stays off: " + why;
    }

    private static List<String> names(Set<Cure> cures) {
        return cures.stream().sorted().map(Cure::toString).toList();
    }

    public List<String> names() {
        return names(cures);
    }

    public boolean has(Cure cure) {
        return cures.contains(cure);
    }
}
