package dev.headroom.probe;

import dev.headroom.support.CodeLocation;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Follows the heap's references through JVMTI. For one thread at a time. */
public final class HeapWalk implements Reachability {
    private static final List<String> CONTAINERS =
            List.of("[", "java.", "jdk.", "sun.", "kotlin.", "scala.", "clojure.", "groovy.", "com.google.common.");

    /** There is one for each direct buffer, and so for each array that was made from Java data. They lead only to each other. */
    private static final String BUFFER_CLEANER = "jdk.internal.ref.Cleaner";

    private final Framework framework;
    private final PauseLimit forAll;
    private final PauseLimit forSome;

    /** How a walk treats the instances of a class. {@code heap_walk.h} has the same order. */
    public enum Role {
        PLAIN,
        /** Its fields are worth naming to the user. */
        APPLICATION,
        /** Refers to nothing, so the walk need not look at it. */
        LEAF,
        /** What it refers to is not the application's to use. */
        OPAQUE,
        WEAK,
        /** Reported if it is reached, and not looked into. */
        RESOURCE,
        /** Reported likewise, and leads only to managers. */
        MANAGER
    }

    public HeapWalk(Framework framework, long longestMillis) {
        forAll = new PauseLimit(longestMillis);
        forSome = new PauseLimit(longestMillis);
        this.framework = framework;
    }

    /** One that takes as long as it needs. */
    public static HeapWalk withoutLimit(Framework framework) {
        return new HeapWalk(framework, TimeUnit.DAYS.toMillis(1));
    }

    @Override
    public Optional<Reached> ask() {
        return hasTime(forAll) ? walk(forAll, null) : Optional.empty();
    }

    @Override
    public Optional<Reached> askAbout(Supplier<Optional<Object[]>> arrays) {
        if (!hasTime(forSome)) {
            return Optional.empty();
        }
        Optional<Object[]> only = arrays.get();
        return only.isPresent() ? walk(forSome, only.get()) : ask();
    }

    private static boolean hasTime(PauseLimit limit) {
        return NativeProbe.isLoaded() && limit.allowance() > 0;
    }

    private Optional<Reached> walk(PauseLimit limit, Object @Nullable [] only) {
        Class<?>[] classes = NativeProbe.loadedClasses();
        Answer answer = classes == null ? null : new Answer(classes, limit);
        return answer != null && answer.walk(only) ? Optional.of(answer) : Optional.empty();
    }

    @Override
    public Optional<Reached> insist() {
        return withoutLimit(framework).ask();
    }

    private Supplier<String> laterKeeper(List<WeakReference<Object>> objects, PauseLimit limit) {
        return () -> {
            Class<?>[] classes = NativeProbe.loadedClasses();
            Object[] wanted = objects.stream()
                    .map(Reference::get)
                    .filter(Objects::nonNull)
                    .toArray();
            return classes == null ? "" : new Answer(classes, limit).keeper(wanted, limit.allowance());
        };
    }

    private Role roleOf(Class<?> type) {
        Role inFramework = framework.roleOf(type);
        if (inFramework != Role.PLAIN) {
            return inFramework;
        }
        if (type == Answer.class
                || CodeLocation.isTheAgents(type)
                || type.getName().equals(BUFFER_CLEANER)) {
            return Role.OPAQUE;
        }
        if (type == String.class
                || (type.isArray() && type.getComponentType().isPrimitive())
                || (type.getSuperclass() == Number.class && type.getClassLoader() == null)) {
            return Role.LEAF;
        }
        if (Reference.class.isAssignableFrom(type) && !SoftReference.class.isAssignableFrom(type)) {
            return Role.WEAK;
        }
        // A thread's fields are the only name that a thread-local has.
        return Thread.class.isAssignableFrom(type) || !isContainer(type) ? Role.APPLICATION : Role.PLAIN;
    }

    /** A lambda's class is hidden, and its fields have no names that the user would know. */
    private boolean isContainer(Class<?> type) {
        String name = type.getName();
        return type.isHidden()
                || Collection.class.isAssignableFrom(type)
                || Map.class.isAssignableFrom(type)
                || framework.isOwn(type)
                || CONTAINERS.stream().anyMatch(name::startsWith);
    }

    private final class Answer implements Reached {
        private final Class<?>[] classes;
        private final byte[] roles;
        private final PauseLimit limit;
        private final Map<Object, Object> reached = new HashMap<>();

        Answer(Class<?>[] classes, PauseLimit limit) {
            this.classes = classes;
            this.limit = limit;
            roles = new byte[classes.length];
            for (int i = 0; i < classes.length; i++) {
                roles[i] = (byte) roleOf(classes[i]).ordinal();
            }
        }

        boolean walk(Object @Nullable [] only) {
            Object[] found = NativeProbe.reachable(classes, roles, limit.allowance(), only);
            limit.walked(NativeProbe.walkCpuNanos(), found != null);
            if (found == null) {
                return false;
            }
            for (Object resource : found) {
                reached.put(framework.keyOf(resource), resource);
            }
            return true;
        }

        @Override
        public Set<Object> keys() {
            return reached.keySet();
        }

        @Override
        public String keeperOf(List<Object> keys) {
            return keeper(objectsOf(keys).toArray(), limit.allowanceAfter());
        }

        @Override
        public Supplier<String> laterKeeperOf(List<Object> keys) {
            return laterKeeper(objectsOf(keys).map(WeakReference::new).toList(), limit);
        }

        private Stream<Object> objectsOf(List<Object> keys) {
            return keys.stream().distinct().map(reached::get).filter(Objects::nonNull);
        }

        private String keeper(Object[] wanted, long nanos) {
            Object[] link = nanos > 0 && wanted.length > 0 ? NativeProbe.keeper(classes, roles, nanos, wanted) : null;
            // A frame of the agent's or the framework's has it only for the call that is under way.
            if (link == null
                    || CodeLocation.isTheAgents((Class<?>) link[0])
                    || (link[0] != Thread.class && isContainer((Class<?>) link[0]))) {
                return "";
            }
            String member = nameOf(link[0]) + "." + link[1];
            return (member.endsWith("()") ? "a local variable of " : "") + member + " (" + nameOf(link[2]) + ")";
        }

        /** Asking for the simple name would load the class around it. */
        private static String nameOf(Object type) {
            Class<?> named = (Class<?>) type;
            boolean anonymous = named.getName().matches(".*\\$\\d+") && named.getSuperclass() != Object.class;
            String name = (anonymous ? named.getSuperclass() : named).getTypeName();
            return name.substring(name.lastIndexOf('.') + 1).replace('$', '.');
        }
    }
}
