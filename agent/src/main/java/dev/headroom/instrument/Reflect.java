package dev.headroom.instrument;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reflection whose failures are unchecked: each means a DJL that has changed, and ends as a counted fault. */
final class Reflect {
    private Reflect() {}

    static Class<?> type(ClassLoader loader, String name) {
        try {
            return Class.forName(name, false, loader);
        } catch (ClassNotFoundException e) {
            throw changed(e);
        }
    }

    static Field field(Class<?> type, String name) {
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            for (Field field : owner.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
            }
        }
        throw changed(new NoSuchFieldException(type.getName() + "." + name));
    }

    static @Nullable Object getStatic(Class<?> type, String name) {
        return read(field(type, name), null);
    }

    static @Nullable Object get(Object owner, String name) {
        return read(field(owner.getClass(), name), owner);
    }

    static @Nullable Object read(Field field, @Nullable Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw changed(e);
        }
    }

    static Method method(Class<?> type, String name, Class<?>... parameters) {
        try {
            Method method = type.getDeclaredMethod(name, parameters);
            method.setAccessible(true);
            return method;
        } catch (NoSuchMethodException e) {
            throw changed(e);
        }
    }

    /** Calls a public getter, though its class may not be public. */
    static Object call(Object owner, String getter) {
        try {
            Method method = owner.getClass().getMethod(getter);
            method.trySetAccessible();
            return call(method, owner);
        } catch (NoSuchMethodException e) {
            throw changed(e);
        }
    }

    /** A null result comes back as an empty list. */
    static Object call(Method method, Object owner, Object... arguments) {
        try {
            return Objects.requireNonNullElse(method.invoke(owner, arguments), List.of());
        } catch (ReflectiveOperationException e) {
            throw changed(e);
        }
    }

    private static IllegalStateException changed(ReflectiveOperationException cause) {
        return new IllegalStateException(
                "DJL is not as expected: " + Objects.requireNonNullElse(cause.getCause(), cause), cause);
    }
}
