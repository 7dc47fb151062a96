package dev.headroom.instrument;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.BlockReader;
import dev.headroom.probe.Framework;
import dev.headroom.probe.HeapWalk;
import dev.headroom.support.CodeLocation;
import dev.headroom.support.Reflect;
import dev.headroom.trace.Census;
import dev.headroom.trace.Census.How;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads DJL's objects by reflection, and by their fields where a getter would cache. Holding DJL's classes costs
 * nothing: its JNI library has pinned their loader for good by the time this is made.
 */
public final class Djl implements Framework {
    /** By the ordinal that the JNI library reports. Its "unknown" is nearly always bfloat16. */
    private static final List<String> TYPES = List.of(
            "float32", "float64", "float16", "uint8", "int32", "int8", "int64", "boolean", "complex64", "unknown");

    /** The property in which DJL Serving puts the name that it serves a model under. */
    static final String SERVED_NAME = "metric_dimension";

    private static final int[] TYPE_BYTES = {4, 8, 2, 1, 4, 1, 8, 1, 8, 2};
    private static final int CUDA = 1;
    private static final String LOADER = "dataIter";

    private final ClassLoader loader;
    private final Class<?> array;
    private final Class<?> manager;
    private final Class<?> wrapper;
    private final Field handle;
    private final Field resources;
    private final Field tempResources;
    private final Field managerName;
    private final Field managerId;
    private final Field managerDevice;

    private final Field parent;
    private final Field arrayManager;
    private final Field batchManager;
    private final Field modelManager;
    private final DjlClasses classes;
    private final DjlBlocks blocks;
    private final Object library;
    private final Method sizes;
    private final Method dataType;
    private final Method device;
    private final Method gradMode;
    private final Map<Object, Integer> deviceIndexes = new ConcurrentHashMap<>();

    Djl(ClassLoader loader) {
        this.loader = loader;
        array = type("pytorch.engine.PtNDArray");
        manager = type("pytorch.engine.PtNDManager");
        wrapper = type("pytorch.jni.IValue");
        handle = Reflect.field(array, "handle");
        resources = Reflect.field(manager, "resources");
        tempResources = Reflect.field(manager, "tempResources");
        managerName = Reflect.field(manager, "name");
        managerId = Reflect.field(manager, "uid");

        managerDevice = Reflect.field(manager, "device");
        parent = Reflect.field(manager, "parent");
        arrayManager = Reflect.field(array, "manager");
        batchManager = Reflect.field(type("training.dataset.Batch"), "manager");
        modelManager = Reflect.field(type("BaseModel"), "manager");
        classes = new DjlClasses(array, type("nn.Block"));
        blocks = new DjlBlocks(loader);
        Class<?> jni = type("pytorch.jni.PyTorchLibrary");
        library = Objects.requireNonNull(Reflect.getStatic(jni, "LIB"));
        sizes = Reflect.method(jni, "torchSizes", long.class);
        dataType = Reflect.method(jni, "torchDType", long.class);
        device = Reflect.method(jni, "torchDevice", long.class);
        gradMode = Reflect.method(jni, "torchIsGradMode");
    }

    private Class<?> type(String name) {
        return Reflect.type(loader, "ai.djl." + name);
    }

    static boolean hasLoadedLibtorch(Class<?> engine) {
        return libtorch(engine.getClassLoader()) != null;
    }

    private static @Nullable Object libtorch(ClassLoader loader) {
        return Reflect.getStatic(Reflect.type(loader, "ai.djl.pytorch.jni.LibUtils"), "libTorch");
    }

    /** The loader that sees the application's SLF4J. */
    public ClassLoader loader() {
        return loader;
    }

    /** Of DJL, libtorch, and the CUDA that libtorch was built for. */
    public Map<String, String> versions() {
        Object libtorch = Objects.requireNonNull(libtorch(loader));
        Map<String, String> versions = new TreeMap<>();
        versions.put("djl", String.valueOf(Reflect.get(libtorch, "apiVersion")));
        versions.put(
                "libtorch", String.valueOf(Reflect.get(libtorch, "version")).replaceFirst("-.*", ""));
        String flavor = String.valueOf(Reflect.get(libtorch, "flavor"));
        versions.put("flavor", flavor);
        if (flavor.startsWith("cu")) {
            versions.put("cuda", flavor.replaceFirst("cu(\\d+)(\\d).*", "$1.$2"));
        }
        return versions;
    }

    @Override
    public long handle(@Nullable Object candidate) {
        return array.isInstance(candidate) ? handleOf(candidate) : 0;
    }

    private long handleOf(@Nullable Object resource) {
        return Reflect.read(handle, resource) instanceof AtomicReference<?> reference
                        && reference.get() instanceof Long value
                ? Math.max(0, value)
                : 0;
    }

    @Override
    public long nominalBytes(long tensor) {
        long bytes = TYPE_BYTES[typeOf(tensor)];
        for (long size : shape(tensor)) {
            bytes *= size;
        }
        return bytes;
    }

    @Override
    public long[] shape(long tensor) {
        return (long[]) Reflect.call(sizes, library, tensor);
    }

    private int typeOf(long tensor) {
        return Math.min(TYPES.size() - 1, (Integer) Reflect.call(dataType, library, tensor));
    }

    /** Apple's GPU shares the host's memory, and counts as the CPU. */
    @Override
    public int device(long tensor) {
        int[] typeAndIndex = (int[]) Reflect.call(device, library, tensor);
        return typeAndIndex[0] == CUDA ? typeAndIndex[1] + 1 : Allocators.CPU;
    }

    @Override
    public boolean gradMode() {
        return (Boolean) Reflect.call(gradMode, library);
    }

    @Override
    public String describe(long tensor) {
        return Arrays.toString(shape(tensor)).replace('[', '(').replace(']', ')') + " " + TYPES.get(typeOf(tensor));
    }

    @Override
    public Object rootManager() {
        return Objects.requireNonNull(Reflect.getStatic(manager, "SYSTEM_MANAGER"));
    }

    /** An NDList is a list of arrays. */
    static List<?> listOf(@Nullable Object arrays) {
        return arrays instanceof List<?> list ? list : List.of();
    }

    boolean isManager(@Nullable Object candidate) {
        return manager.isInstance(candidate);
    }

    boolean isModel(Object candidate) {
        return modelManager.getDeclaringClass().isInstance(candidate);
    }

    /** Null for another engine's model. */
    @Nullable
    Object managerOfModel(Object model) {
        Object owner = isModel(model) ? Reflect.read(modelManager, model) : null;
        return isManager(owner) ? owner : null;
    }

    String nameOfModel(Object model) {
        return String.valueOf(
                Reflect.get(model, "properties") instanceof Map<?, ?> all && all.containsKey(SERVED_NAME)
                        ? all.get(SERVED_NAME)
                        : Reflect.get(model, "modelName"));
    }

    /** Only the root is of a subclass. */
    boolean isRoot(@Nullable Object candidate) {
        return candidate != null && candidate.getClass() != manager;
    }

    boolean isOnGpu(@Nullable Object anyManager) {
        return anyManager != null && isManager(anyManager) && deviceOfManager(anyManager) != Allocators.CPU;
    }

    @Override
    public String managerName(Object named) {
        if (isRoot(named)) {
            return "system";
        }
        if (!(Reflect.read(managerName, named) instanceof String name) || name.equals(Reflect.read(managerId, named))) {
            return Census.Family.UNNAMED;
        }
        return switch (name) {
            case "ptModel" -> "model";
            case LOADER -> "iterator";
            case "dataIter fetch" -> "batch";
            case "predictor ctx" -> "request";
            default -> name.length() > 80 ? name.substring(0, 80) : name;
        };
    }

    @Override
    public @Nullable Object parentOf(Object anyManager) {
        return Reflect.read(parent, anyManager);
    }

    /** DJL gives a detached array the root, which does not list it. */
    @Override
    public @Nullable Object managerOf(Object anyArray) {
        Object owner = Reflect.read(arrayManager, anyArray);
        return isRoot(owner) ? null : owner;
    }

    @Override
    public int deviceOfManager(Object anyManager) {
        return deviceIndexes.computeIfAbsent(
                Objects.requireNonNull(Reflect.read(managerDevice, anyManager)),
                on -> Reflect.call(on, "isGpu").equals(true)
                        ? (Integer) Reflect.call(on, "getDeviceId") + 1
                        : Allocators.CPU);
    }

    @Override
    public Object keyOf(Object resource) {
        return manager.isInstance(resource)
                ? String.valueOf(Reflect.read(managerId, resource))
                : (Object) handleOf(resource);
    }

    @Override
    public HeapWalk.Role roleOf(Class<?> type) {
        if (type == array || type == wrapper) {
            return HeapWalk.Role.RESOURCE;
        }
        if (manager.isAssignableFrom(type)) {
            return HeapWalk.Role.MANAGER;
        }
        return type.getName().equals("ai.djl.ndarray.NDScope") ? HeapWalk.Role.OPAQUE : HeapWalk.Role.PLAIN;
    }

    @Override
    public void forEachResource(Object owner, Consumer<Object> subManagers, Consumer<Object> arrays) {
        for (Object resource : valuesOf(Reflect.read(resources, owner))) {
            if (manager.isInstance(resource)) {
                subManagers.accept(resource);
            } else if (array.isInstance(resource)) {
                arrays.accept(resource);
            }
        }
        for (Object loan : valuesOf(Reflect.read(tempResources, owner))) {
            Object resource = Reflect.get(loan, "resource");
            if (resource != null && array.isInstance(resource) && Boolean.FALSE.equals(Reflect.get(loan, "detached"))) {
                arrays.accept(resource);
            }
        }
    }

    static Collection<?> valuesOf(@Nullable Object map) {
        return map instanceof Map<?, ?> found ? found.values() : List.of();
    }

    @Override
    public BlockReader blocks() {
        return blocks;
    }

    @Override
    public boolean hasSeenAllDeletions() {
        return !Bridge.stackHasOverflowed;
    }

    @Override
    public boolean isOwn(Class<?> type) {
        return classes.contains(type);
    }

    @Override
    public boolean isEngineError(Throwable error) {
        return error.getClass().getName().equals("ai.djl.engine.EngineException");
    }

    @Override
    public CodeLocation location() {
        return CodeLocation.of(array);
    }

    @Override
    public boolean isLoadersBatch(Object anyManager) {
        Object owner = parentOf(anyManager);
        return owner != null && LOADER.equals(Reflect.read(managerName, owner));
    }

    @Override
    public boolean watchUse(@Nullable Object watched) {
        boolean wasUsed = Bridge.unusedHandle == null;
        Bridge.unusedHandle =
                array.isInstance(watched) && Reflect.read(handle, watched) instanceof AtomicReference<?> cell
                        ? cell.get()
                        : null;
        return wasUsed;
    }

    @Override
    public boolean hasOpenScope() {
        return Reflect.getStatic(type("ndarray.NDScope"), "SCOPE_STACK") instanceof ThreadLocal<?> stack
                && stack.get() instanceof Collection<?> scopes
                && !scopes.isEmpty();
    }

    @Nullable
    Object managerOfBatch(Object batch) {
        return Reflect.read(batchManager, batch);
    }

    @Override
    public How how(String className, String method) {
        if (method.equals("attach") || method.equals("attachAll") || method.equals("ret")) {
            return How.ATTACHED;
        }
        if (method.equals("detach")) {
            return How.DETACHED;
        }
        if (className.endsWith("NDManager")
                || method.equals("newBaseManager")
                || className.endsWith("IValue")
                || className.endsWith("IValueUtils")
                || className.endsWith("PtSymbolBlock")
                || method.equals("decode")
                || method.equals("toNDArray")) {
            return How.MADE;
        }
        boolean readsBack = method.matches(
                "to(Device|ByteBuffer|\\w*Array|\\w*String)|get(Float|Double|Int|Long|Byte|Boolean|Uint8)|encode");
        return readsBack ? How.COPIED : How.COMPUTED;
    }
}
