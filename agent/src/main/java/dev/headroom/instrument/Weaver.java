package dev.headroom.instrument;

import dev.headroom.trace.Faults;
import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.ClassFileVersion;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.DynamicType;
import net.bytebuddy.dynamic.scaffold.TypeValidation;
import net.bytebuddy.implementation.Implementation;
import net.bytebuddy.implementation.bytecode.member.MethodInvocation;
import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.pool.TypePool;
import net.bytebuddy.utility.AsmClassReader;
import org.jspecify.annotations.Nullable;

/** Puts the advice into DJL's classes. It only decorates methods, so it works on classes that are already loaded. */
final class Weaver implements ClassFileTransformer {
    private final ByteBuddy byteBuddy = new ByteBuddy(ClassFileVersion.JAVA_V17)
            .with(TypeValidation.DISABLED)
            .with(Implementation.Context.Disabled.Factory.INSTANCE);
    private final Map<Class<?>, Advice> advice = new ConcurrentHashMap<>();
    private final Set<Class<?>> applied = ConcurrentHashMap.newKeySet();
    private final Set<String> woven = ConcurrentHashMap.newKeySet();
    private final Advice.ExceptionHandler handler;

    Weaver() throws NoSuchMethodException {
        handler = new Advice.ExceptionHandler.Simple(MethodInvocation.invoke(
                new MethodDescription.ForLoadedMethod(Bridge.class.getMethod("suppress", Throwable.class))));
    }

    /** Parses the advice ahead of its use. */
    void warmUp() {
        HookPoint.all().forEach(point -> advice(point.advice()));
    }

    private Advice advice(Class<?> type) {
        Advice parsed = advice.get(type);
        if (parsed == null) {
            parsed = Advice.to(type).withExceptionHandler(handler);
            advice.put(type, parsed);
        }
        return parsed;
    }

    /** Without this one hook the agent would go on reading tensors that have been deleted. */
    boolean seesDeletions() {
        return applied.contains(ArrayAdvice.Delete.class);
    }

    boolean hasMissed(Class<?> type) {
        return isTarget(type) && !woven.contains(type.getName());
    }

    static boolean isTarget(Class<?> type) {
        if (type.getClassLoader() == null
                || type.getClassLoader() == Weaver.class.getClassLoader()
                || type.isArray()
                || type.isHidden()) {
            return false;
        }
        List<String> interfaces =
                Stream.of(type.getInterfaces()).map(Weaver::nameOf).toList();
        return !HookPoint.of(
                        nameOf(type), type.getSuperclass() == null ? null : nameOf(type.getSuperclass()), interfaces)
                .isEmpty();
    }

    private static String nameOf(Class<?> type) {
        return type.getName().replace('.', '/');
    }

    @Override
    public byte @Nullable [] transform(
            @Nullable ClassLoader loader,
            @Nullable String name,
            @Nullable Class<?> redefined,
            @Nullable ProtectionDomain domain,
            byte[] bytes) {
        if (loader == null || name == null || loader == Weaver.class.getClassLoader()) {
            return null;
        }
        try {
            ClassReader header = readHeader(bytes);
            List<HookPoint> points = HookPoint.of(name, header.getSuperName(), List.of(header.getInterfaces()));
            return points.isEmpty() ? null : weave(loader, name.replace('/', '.'), bytes, points);
        } catch (Throwable fault) {
            Faults.add(fault);
            return null;
        }
    }

    /** ASM refuses class files from a Java that is newer than it, but their headers read the same. */
    private static ClassReader readHeader(byte[] bytes) {
        return AsmClassReader.Factory.Default.ASM_ONLY.make(bytes, true).unwrap(ClassReader.class);
    }

    private byte[] weave(ClassLoader loader, String name, byte[] bytes, List<HookPoint> points) {
        ClassFileLocator locator = new ClassFileLocator.Compound(
                ClassFileLocator.Simple.of(name, bytes), ClassFileLocator.ForClassLoader.of(loader));
        TypePool pool = TypePool.Default.WithLazyResolution.of(locator);
        TypeDescription type = pool.describe(name).resolve();
        DynamicType.Builder<?> builder = byteBuddy.decorate(type, locator);
        Set<Class<?>> matched = new HashSet<>();
        for (HookPoint point : points) {
            builder = builder.visit(advice(point.advice()).on(method -> {
                boolean matches = point.method()
                        .matcher(method.getInternalName() + method.getDescriptor())
                        .matches();
                if (matches) {
                    matched.add(point.advice());
                }
                return matches;
            }));
        }
        byte[] result = builder.make(pool).getBytes();
        applied.addAll(matched);
        woven.add(name);
        return result;
    }
}
