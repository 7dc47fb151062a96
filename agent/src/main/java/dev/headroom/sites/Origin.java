package dev.headroom.sites;

import dev.headroom.trace.Allocations.Frame;
import dev.headroom.trace.Census;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The user's code behind an array, a manager or a call.
 *
 * @param library the line of a library that made the call for {@code line}, or ""
 * @param order ranks lines by when they first ran
 * @param stack the method of DJL that the user called, then the user's frames
 */
public record Origin(String line, String library, Census.How how, int order, List<Frame> stack) {

    /** Such as {@code Trainer.step}. */
    public String call() {
        return stack.get(0).method();
    }

    /** The line's frame and a few above it, as a stack trace has them. */
    public List<String> callers() {
        return stack.stream()
                .skip(1)
                .dropWhile(frame -> !frame.toString().equals(line))
                .limit(StackSampler.FRAMES - 1)
                .map(frame -> frame.line() > 0 ? frame.method() + "(" + frame + ")" : frame.method())
                .toList();
    }

    public static List<String> lines(@Nullable Origin... stacks) {
        return Stream.of(stacks)
                .filter(Objects::nonNull)
                .flatMap(origin -> Stream.of(origin.line, origin.library))
                .filter(line -> !line.isEmpty())
                .distinct()
                .toList();
    }
}
