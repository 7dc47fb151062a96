package dev.headroom;

import dev.headroom.support.OptionText;
import dev.headroom.support.Text;
import dev.headroom.trace.Cure;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The value of {@code cure=}. */
final class CureOption {
    private static final String ALL = "all";

    private final Set<Cure> named = EnumSet.noneOf(Cure.class);
    private boolean all;

    static boolean isName(String word) {
        return word.equals(ALL) || find(word).isPresent();
    }

    private static Optional<Cure> find(String word) {
        return Stream.of(Cure.values())
                .filter(cure -> cure.toString().equals(word))
                .findFirst();
    }

    /** {@code problems} gets a line for each name that is ignored. */
    void add(String value, Consumer<String> problems) {
        for (String word : OptionText.isOff(value)
                ? new String[0]
                : value.toLowerCase(Locale.ROOT).split("\\s*[+,;|&\\s]\\s*", -1)) {
            all |= word.equals(ALL) || OptionText.isOn(word);
            find(word).ifPresent(named::add);
            if (!isName(word) && !OptionText.isOn(word) && (!word.isEmpty() || value.isEmpty())) {
                problems.accept("ignored the unknown cure '" + Text.oneLine(word) + "'; the cures are "
                        + Stream.of(Cure.values()).map(Cure::toString).collect(Collectors.joining(", "))
                        + ", and all, which leaves out validation");
            }
        }
    }

    Set<Cure> fromTheStart() {
        Set<Cure> cures = all ? EnumSet.complementOf(EnumSet.of(Cure.VALIDATION)) : EnumSet.noneOf(Cure.class);
        for (Cure cure : named) {
            for (Optional<Cure> next = Optional.of(cure);
                    next.isPresent();
                    next = next.get().needs()) {
                cures.add(next.get());
            }
        }
        return cures;
    }

    /** The others need their hooks in calls that may be under way already, and to have seen every array. */
    Set<Cure> midway() {
        Set<Cure> safe = EnumSet.range(Cure.CHECKPOINTS, Cure.FRAGMENTATION);
        if (!safe.containsAll(named)) {
            throw new IllegalStateException(
                    "was left alone: only the cures checkpoints, buffers and fragmentation are safe in a run that is under way");
        }
        safe.retainAll(fromTheStart());
        return safe;
    }
}
