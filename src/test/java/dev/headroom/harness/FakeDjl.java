package dev.headroom.harness;

import dev.headroom.probe.Allocators;
import dev.headroom.probe.BlockReader;
import dev.headroom.probe.Counters;
import dev.headroom.probe.Framework;
import dev.headroom.probe.HeapWalk;
import dev.headroom.support.CodeLocation;
import dev.headroom.trace.Census.How;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Managers and arrays that are only objects, for the tests that need no libtorch. */
public final class FakeDjl implements Framework, BlockReader {
    final Manager root = new Manager(null, "system");
    private final Map<Long, Array> arrays = new ConcurrentHashMap<>();
    private static final AtomicLong HANDLES = new AtomicLong();

    private long allocated;
    private long peak;
    private long low;
    private long stranded;
    private long lookups;

    /** The CPU's allocator knows its low point between two readings. A GPU's does not. */
    public boolean tracksLows = true;

    public static final class Manager {
        private static final AtomicLong IDS = new AtomicLong();

        final String id = "uid-" + IDS.incrementAndGet();
        final Manager parent;
        final String name;
        final Set<Object> resources = ConcurrentHashMap.newKeySet();

        public boolean isOpen() {
            return parent == null || parent.resources.contains(this);
        }

        Manager(Manager parent, String name) {
            this.parent = parent;
            this.name = name;
        }
    }

    public static final class Array {
        long handle;
        long bytes;
        Manager manager;
        Storage storage;
        Storage gradient;
        boolean named;
    }

    static final class Storage {
        final long address = HANDLES.addAndGet(64);
        final long bytes;
        int users;

        Storage(long bytes) {
            this.bytes = bytes;
        }
    }

    Array newArray(Manager manager, long bytes, Storage storage) {
        Array array = new Array();
        array.handle = HANDLES.addAndGet(64);
        array.bytes = bytes;
        array.manager = manager;
        array.storage = use(storage, 1);
        manager.resources.add(array);
        arrays.put(array.handle, array);
        return array;
    }

    void setGradient(Array array, Storage gradient) {
        use(array.gradient, -1);
        array.gradient = use(gradient, 1);
    }

    void delete(Array array) {
        if (array.manager != null) {
            array.manager.resources.remove(array);
        }
        arrays.remove(array.handle);
        array.handle = 0;
        use(array.storage, -1);
        setGradient(array, null);
    }

    private synchronized Storage use(Storage storage, int change) {
        if (storage != null) {
            allocated -= storage.users > 0 ? storage.bytes : 0;
            storage.users += change;
            allocated += storage.users > 0 ? storage.bytes : 0;
            peak = Math.max(peak, allocated);
            low = Math.min(low, allocated);
        }
        return storage;
    }

    public synchronized void strand(long bytes) {
        stranded = bytes;
    }

    synchronized void read(Counters into) {
        into.allocated = allocated;
        into.peak = peak;
        into.low = tracksLows ? low : allocated;
        into.stranded = stranded;
        peak = allocated;
        low = allocated;
    }

    public synchronized long allocated() {
        return allocated;
    }

    public List<Array> openArrays() {
        return arrays.values().stream()
                .sorted(Comparator.comparingLong(array -> array.handle))
                .toList();
    }

    public long gradientBytes() {
        return arrays.values().stream()
                .mapToLong(array -> array.gradient == null ? 0 : array.gradient.bytes)
                .sum();
    }

    /** How often the agent has looked at a tensor. */
    public long lookups() {
        return lookups;
    }

    Array find(long handle) {
        lookups++;
        return arrays.get(handle);
    }

    @Override
    public boolean hasOpenScope() {
        return false;
    }

    @Override
    public long handle(Object array) {
        return array instanceof Array open ? open.handle : 0;
    }

    @Override
    public long nominalBytes(long handle) {
        return arrays.get(handle).bytes;
    }

    @Override
    public int device(long handle) {
        return Allocators.CPU;
    }

    @Override
    public boolean gradMode() {
        return false;
    }

    @Override
    public String describe(long handle) {
        return "(" + nominalBytes(handle) + ") uint8";
    }

    @Override
    public Object rootManager() {
        return root;
    }

    @Override
    public String managerName(Object manager) {
        return ((Manager) manager).name;
    }

    @Override
    public Object parentOf(Object manager) {
        return ((Manager) manager).parent;
    }

    @Override
    public Object managerOf(Object array) {
        return ((Array) array).manager;
    }

    @Override
    public int deviceOfManager(Object manager) {
        return Allocators.CPU;
    }

    @Override
    public Object keyOf(Object resource) {
        return resource instanceof Array array
                ? (Object) array.handle
                : resource instanceof Manager manager ? manager.id : null;
    }

    @Override
    public HeapWalk.Role roleOf(Class<?> type) {
        if (type == Array.class) {
            return HeapWalk.Role.RESOURCE;
        }
        return type == Manager.class
                ? HeapWalk.Role.MANAGER
                : type == FakeDjl.class || type == Job.class ? HeapWalk.Role.OPAQUE : HeapWalk.Role.PLAIN;
    }

    @Override
    public void forEachResource(Object manager, Consumer<Object> subManagers, Consumer<Object> ofArrays) {
        ((Manager) manager).resources.forEach(each -> (each instanceof Manager ? subManagers : ofArrays).accept(each));
    }

    @Override
    public Map<String, Object> children(Object block) {
        return Map.of();
    }

    @Override
    public List<Object> parameters(Object block) {
        return block instanceof Array weight ? List.of(weight) : List.of();
    }

    @Override
    public Object managerOfScript(Object block) {
        return null;
    }

    @Override
    public boolean watchUse(Object array) {
        return true;
    }

    @Override
    public boolean isScript(Object block) {
        return false;
    }

    @Override
    public boolean isTrainable(Object block, boolean training) {
        return false;
    }

    @Override
    public String modeSensitiveKind(Object block) {
        return "";
    }

    @Override
    public boolean hasSeenAllDeletions() {
        return true;
    }

    @Override
    public boolean isOwn(Class<?> type) {
        return type == Job.class;
    }

    @Override
    public CodeLocation location() {
        return CodeLocation.of(Job.class);
    }

    @Override
    public boolean isEngineError(Throwable error) {
        return error instanceof IllegalStateException;
    }

    @Override
    public boolean isLoadersBatch(Object manager) {
        return false;
    }

    @Override
    public long[] shape(long handle) {
        return new long[] {nominalBytes(handle)};
    }

    @Override
    public How how(String className, String method) {
        return switch (method) {
            case "array", "manager", "model" -> How.MADE;
            case "attach" -> How.ATTACHED;
            case "detach" -> How.DETACHED;
            default -> How.COMPUTED;
        };
    }

    @Override
    public long inputElements(Object block) {
        return 0;
    }

    @Override
    public BlockReader blocks() {
        return this;
    }
}
