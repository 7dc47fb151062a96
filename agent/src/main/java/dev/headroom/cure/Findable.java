package dev.headroom.cure;

import dev.headroom.support.Reflect;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Consumer;

/** The arrays that the application may find again on their managers, though it has no reference to them. */
final class Findable {
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);

    private final Engine engine;
    private final Consumer<String> notices;
    private final Set<Class<?>> decoders;
    private final Class<?> parameter;

    /** The cells of arrays whose names the application chose. */
    private final Set<Object> named = weakSet();

    private final Set<Object> listedManagers = weakSet();

    Findable(Engine engine, Consumer<String> notices) {
        this.engine = engine;
        this.notices = notices;
        // Reflect is the caller when cure=checkpoints decodes.
        decoders = Set.of(engine.type("ndarray.NDList"), engine.type("ndarray.NDSerializer"), Reflect.class);
        parameter = engine.type("nn.Parameter");
    }

    private static Set<Object> weakSet() {
        return Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
    }

    /** A name counts if the application gave it or had it decoded. DJL also hands names on to copies and parameters. */
    void named(Object array) {
        Class<?> caller = callerOf("setName").getDeclaringClass();
        if (decoders.contains(caller)
                ? WALKER.walk(frames -> frames.noneMatch(frame -> frame.getDeclaringClass() == parameter))
                : !engine.framework.isOwn(caller)) {
            named.add(engine.cellOf(array));
        }
    }

    /** DJL's own {@code zeroGradients} lists arrays too. */
    void listed(Object manager) {
        StackWalker.StackFrame caller = callerOf("getManagedArrays");
        if (engine.manager.isInstance(manager) && !engine.framework.isOwn(caller.getDeclaringClass())) {
            if (listedManagers.isEmpty()) {
                notices.accept(
                        "cure=leaks leaves alone each manager whose arrays the program lists with getManagedArrays,"
                                + " as at " + caller.getFileName() + ":" + caller.getLineNumber());
            }
            listedManagers.add(manager);
        }
    }

    private static StackWalker.StackFrame callerOf(String method) {
        List<StackWalker.StackFrame> top = WALKER.walk(
                frames -> frames.dropWhile(frame -> !frame.getMethodName().equals(method))
                        .limit(2)
                        .toList());
        return top.get(top.size() - 1);
    }

    boolean isNamed(Object array) {
        return named.contains(engine.cellOf(array));
    }

    /** Whether it, or a manager above it, is listed. */
    boolean isUnderListed(Object manager) {
        for (Object each = listedManagers.isEmpty() ? null : manager;
                each != null;
                each = engine.framework.parentOf(each)) {
            if (isListed(each)) {
                return true;
            }
        }
        return false;
    }

    /** Its list includes the arrays of its sub-managers. */
    boolean isListed(Object manager) {
        return listedManagers.contains(manager);
    }
}
