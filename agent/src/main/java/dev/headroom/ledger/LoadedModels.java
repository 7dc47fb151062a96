package dev.headroom.ledger;

import dev.headroom.sites.StackSampler;
import dev.headroom.trace.Models;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** The open models, by the names that they are served under. */
public final class LoadedModels {
    /** Each name is a label of the metrics, and a server may load a model for each of its tenants. */
    private static final int MAX_NAMES = 50;

    private static final int MAX_NAME_LENGTH = 100;

    private final Managers managers;
    private final StackSampler stacks;
    private final Map<Object, Loaded> byManager = new ConcurrentHashMap<>();
    private final Map<String, Totals> byLabel = new TreeMap<>();
    private final AtomicInteger opened = new AtomicInteger();
    private volatile boolean anyRequest;

    /** One model. Requests may end on any thread. */
    public static final class Loaded {
        private final LongAdder requests = new LongAdder();
        private final int number;
        private volatile long largestRequest;
        private volatile boolean hasServed;
        private volatile String name;

        // These are the ledger's.
        long booked;
        private long bytes;
        private long mostWhileServing;

        private Loaded(String name, int number) {
            this.name = name;
            this.number = number;
        }

        /** Returns whether it was among the first. */
        public boolean requestEnded(long peak) {
            requests.increment();
            if (peak > largestRequest) {
                largestRequest = peak;
            }
            if (hasServed) {
                return false;
            }
            hasServed = true;
            return true;
        }

        String name() {
            return name;
        }
    }

    private static final class Totals {
        long bytes;
        long requests;
        long largestRequest;
        long peak;
        boolean isLoaded;
    }

    LoadedModels(Managers managers, StackSampler stacks) {
        this.managers = managers;
        this.stacks = stacks;
    }

    /** A server names a model anew once it has loaded it. */
    public Loaded name(Object manager, String name) {
        String brief = name.length() > MAX_NAME_LENGTH
                ? name.substring(0, name.offsetByCodePoints(MAX_NAME_LENGTH + 1, -1))
                : name;
        Loaded model = byManager.computeIfAbsent(manager, key -> new Loaded(brief, opened.incrementAndGet()));
        model.name = brief;
        ManagerEntry entry = managers.find(manager);
        if (entry != null) {
            entry.ownModel = model;
            // Models are few enough for each to have its line.
            if (!entry.sampled) {
                entry.sampledAs(stacks.here());
            }
        }
        return model;
    }

    /** How many there have been. */
    public int opened() {
        return opened.get();
    }

    boolean isNewest(Loaded model) {
        return model.number == opened();
    }

    /** Null for a model from before a live attach. */
    public @Nullable Loaded serving(Object manager) {
        if (!anyRequest) {
            anyRequest = true;
        }
        return byManager.get(manager);
    }

    /** A run that trains one model has nothing to tell apart. */
    public boolean areWorthTelling() {
        return anyRequest || byManager.size() > 1 || !byLabel.isEmpty();
    }

    /** This, {@link #forgetClosed} and {@link #take} are for one thread at a time. */
    public void measure(Holdings holdings) {
        Map<Loaded, Long> young = holdings.youngByModel();
        for (Loaded model : byManager.values()) {
            model.bytes = model.booked + young.getOrDefault(model, 0L);
            // During a load, a module's weights count twice until their arrays have become parameters.
            model.mostWhileServing = model.hasServed ? Math.max(model.mostWhileServing, model.bytes) : 0;
        }
    }

    public void forgetClosed() {
        byManager.keySet().removeIf(this::isClosed);
    }

    private boolean isClosed(Object manager) {
        return managers.find(manager) == null;
    }

    public List<Models.Model> take() {
        byLabel.values().forEach(totals -> {
            totals.bytes = 0;
            totals.isLoaded = false;
        });
        byManager.forEach((manager, model) -> {
            boolean closed = isClosed(manager);
            if (closed) {
                byManager.remove(manager);
            }
            add(model, closed);
        });
        List<Models.Model> all = new ArrayList<>();
        byLabel.forEach((label, totals) -> {
            totals.peak = Math.max(totals.peak, totals.bytes + totals.largestRequest);
            all.add(new Models.Model(
                    label, totals.isLoaded ? totals.bytes : 0, totals.requests, totals.peak, !totals.isLoaded));
        });
        byLabel.values().removeIf(totals -> !totals.isLoaded);
        return all;
    }

    private void add(Loaded model, boolean closed) {
        String name = model.name;
        if (model.bytes == 0 && model.requests.sum() == 0 && !byLabel.containsKey(name)) {
            // It is still being loaded, and may not have its name yet.
            return;
        }
        Totals totals = byLabel.computeIfAbsent(
                byLabel.size() < MAX_NAMES || byLabel.containsKey(name) ? name : Models.OTHER, label -> new Totals());
        totals.bytes += closed ? 0 : model.bytes;
        totals.requests += model.requests.sumThenReset();
        totals.largestRequest = Math.max(totals.largestRequest, model.largestRequest);
        totals.peak = Math.max(totals.peak, Math.max(model.bytes, model.mostWhileServing) + model.largestRequest);
        totals.isLoaded |= !closed;
    }
}
