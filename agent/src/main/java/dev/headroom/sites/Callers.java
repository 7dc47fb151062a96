package dev.headroom.sites;

import dev.headroom.probe.Framework;
import dev.headroom.sites.Authors.Author;
import java.lang.StackWalker.StackFrame;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds on a stack the framework's method that was called, and the application's line that called it. */
final class Callers {
    /** In the place of a method's name. A method reference has no line, only the class that it is written in. */
    static final String METHOD_REFERENCE = "::";

    private static final StackWalker WALKER = StackWalker.getInstance(
            Set.of(StackWalker.Option.RETAIN_CLASS_REFERENCE, StackWalker.Option.SHOW_HIDDEN_FRAMES));

    /** How far above a library's frame the application's is looked for. */
    private static final int SEARCHED_FRAMES = 64;

    private final Authors authors;

    /**
     * @param stack the framework's method, then its callers
     * @param classes those of the stack's frames
     * @param blamed the index of the application's line, which is 1 unless a library stands between
     */
    record Call(List<StackTraceElement> stack, List<Class<?>> classes, int blamed) {
        private void add(StackFrame frame) {
            stack.add(frame.toStackTraceElement());
            classes.add(frame.getDeclaringClass());
        }
    }

    Callers(Framework framework) {
        authors = new Authors(framework);
    }

    /** With at least {@code depth} frames, if there are as many. Null on a thread that runs only the framework's code. */
    @Nullable
    Call here(int depth) {
        return WALKER.walk(frames -> read(frames.iterator(), depth));
    }

    private @Nullable Call read(Iterator<StackFrame> frames, int depth) {
        StackFrame entry = null;
        StackFrame caller = null;
        while (caller == null && frames.hasNext()) {
            StackFrame frame = frames.next();
            if (authorOf(frame) == Author.FRAMEWORK) {
                entry = frame.getDeclaringClass().isHidden() ? entry : frame;
            } else if (entry != null && authorOf(frame) != Author.RUNTIME) {
                caller = frame;
            }
        }
        if (entry == null || caller == null) {
            return null;
        }
        Call call = new Call(new ArrayList<>(), new ArrayList<>(), 1);
        call.add(entry);
        if (caller.getDeclaringClass().isHidden()) {
            addLineThatPassed(call, caller.getDeclaringClass().getNestHost(), frames);
        } else {
            call.add(caller);
        }
        StackFrame above = authorOf(caller) == Author.DEPENDENCY
                ? next(frames, frame -> authorOf(frame) == Author.APPLICATION)
                : null;
        if (above != null) {
            call.add(above);
        }
        int blamed = call.stack.size() - 1;
        while (call.stack.size() < depth && (above = next(frames, this::isCaller)) != null) {
            call.add(above);
        }
        return new Call(call.stack, call.classes, blamed);
    }

    /** Whoever runs a method reference, it is the project that wrote it that is to blame. */
    private void addLineThatPassed(Call call, Class<?> writer, Iterator<StackFrame> frames) {
        StackFrame passer = next(
                frames,
                frame -> isCaller(frame)
                        && (authorOf(frame) == Author.APPLICATION
                                || Authors.areOfOneProject(writer, frame.getDeclaringClass())));
        if (passer != null) {
            call.add(passer);
        } else {
            call.stack.add(new StackTraceElement(writer.getName(), METHOD_REFERENCE, null, 0));
            call.classes.add(writer);
        }
    }

    private static @Nullable StackFrame next(Iterator<StackFrame> frames, Predicate<StackFrame> wanted) {
        for (int i = 0; i < SEARCHED_FRAMES && frames.hasNext(); i++) {
            StackFrame frame = frames.next();
            if (!frame.getDeclaringClass().isHidden() && wanted.test(frame)) {
                return frame;
            }
        }
        return null;
    }

    private Author authorOf(StackFrame frame) {
        return authors.get(frame.getDeclaringClass());
    }

    private boolean isCaller(StackFrame frame) {
        return isCaller(authorOf(frame));
    }

    private static boolean isCaller(Author author) {
        return author != Author.RUNTIME && author != Author.FRAMEWORK;
    }

    /** The application's innermost frame of a stack that has unwound, and so has only names. */
    Optional<StackTraceElement> applicationIn(StackTraceElement[] stack) {
        return Stream.of(stack)
                .filter(frame -> authorOf(frame) == Author.APPLICATION)
                .findFirst()
                .or(() -> Stream.of(stack)
                        .filter(frame -> isCaller(authorOf(frame)))
                        .findFirst());
    }

    private Author authorOf(StackTraceElement frame) {
        Class<?> type = classOf(frame);
        return type == null ? Author.UNKNOWN : authors.get(type);
    }

    static @Nullable Class<?> classOf(StackTraceElement frame) {
        try {
            return Class.forName(
                    frame.getClassName(), false, Thread.currentThread().getContextClassLoader());
        } catch (ClassNotFoundException | LinkageError ofAnotherLoader) {
            return null;
        }
    }
}
