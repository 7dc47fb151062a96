package dev.headroom.recorder;

import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Framework;
import dev.headroom.recorder.steps.ModelPosition;
import dev.headroom.recorder.steps.Sources;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Profile;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What each block adds during one forward of a model. */
final class BlockProfile implements ModelPosition {
    private static final int MAX_BLOCKS = 1000;

    private final IdentityHashMap<Object, String> paths = new IdentityHashMap<>();
    private final Map<String, Long> added = new LinkedHashMap<>();
    private final Deque<Long> before = new ArrayDeque<>();
    private final Deque<String> entered = new ArrayDeque<>();
    private final Deque<String> layers = new ArrayDeque<>();
    private final Framework framework;
    private final OpenArrays arrays;
    private final Object model;

    /** The blocks without children, in the model's order. */
    private final List<Object> leaves = new ArrayList<>();

    BlockProfile(Sources sources, Object model) {
        framework = sources.probes().framework();
        arrays = sources.arrays();
        this.model = model;
        name(model, typeOf(model));
    }

    private static String typeOf(Object block) {
        String type = block.getClass().getName();
        return type.substring(type.lastIndexOf('.') + 1);
    }

    private void name(Object block, String path) {
        if (paths.size() < MAX_BLOCKS && paths.putIfAbsent(block, path) == null) {
            Map<String, Object> children = framework.blocks().children(block);
            // Paths are split at their slashes, so one in a name becomes the sign for division.
            children.forEach((name, child) -> name(child, path + "/" + name.replace('/', '∕')));
            if (children.isEmpty()) {
                leaves.add(block);
            }
        }
    }

    void enter(Object block, long allocated) {
        before.push(allocated);
        entered.push(paths.getOrDefault(block, block()));
        layers.push(typeOf(block));
        add(block, 0);
    }

    void exit(Object block, long allocated) {
        entered.pop();
        layers.pop();
        add(block, allocated - before.pop());
    }

    private void add(Object block, long bytes) {
        String path = paths.get(block);
        if (path != null) {
            added.merge(path, bytes, Long::sum);
        }
    }

    List<Blocks.Block> blocks() {
        return added.entrySet().stream()
                .map(block -> new Blocks.Block(block.getKey(), block.getValue()))
                .toList();
    }

    @Override
    public String block() {
        return entered.isEmpty() ? "" : entered.element();
    }

    @Override
    public String layer() {
        return layers.isEmpty() ? "" : layers.element();
    }

    /** A block's input is what those before it have made, and the block after the current one stands for its request. */
    @Override
    public long thousandthsDone() {
        long all = 0;
        long done = 0;
        boolean previousBegun = true;
        for (Object leaf : leaves) {
            boolean begun = added.containsKey(paths.get(leaf));
            long elements = framework.blocks().inputElements(leaf);
            all += elements;
            done += begun || previousBegun ? elements : 0;
            previousBegun = begun;
        }
        return leaves.size() < 2 || all == 0 || paths.size() >= MAX_BLOCKS ? 0 : Math.max(1, 1000 * done / all);
    }

    @Override
    public Map<Integer, Profile.Weights> weights() {
        Map<Integer, Profile.Weights> weights = new LinkedHashMap<>();
        Set<Long> counted = new HashSet<>();
        Collection<Object> children = framework.blocks().children(model).values();
        for (Object child : children.isEmpty() ? List.of(model) : children) {
            long[] trainableAndFrozen = new long[2];
            framework.blocks().forEachBlock(child, block -> {
                for (Object array : framework.blocks().parameters(block)) {
                    long handle = framework.handle(array);
                    if (counted.add(handle)) {
                        trainableAndFrozen[arrays.requiresGrad(array) ? 0 : 1] +=
                                arrays.nominalBytes(handle, arrays.serial(handle));
                    }
                }
            });
            // By its identity, since a block's own hashCode is the application's code.
            weights.putIfAbsent(
                    System.identityHashCode(child),
                    new Profile.Weights(paths.getOrDefault(child, ""), trainableAndFrozen[0], trainableAndFrozen[1]));
        }
        return weights;
    }
}
