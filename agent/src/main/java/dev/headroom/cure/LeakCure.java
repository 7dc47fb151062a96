package dev.headroom.cure;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.ledger.OpenArrays;
import dev.headroom.probe.Allocators;
import dev.headroom.probe.ExactAllocators;
import dev.headroom.probe.NativeCures;
import dev.headroom.support.Daemon;
import dev.headroom.support.Reflect;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.support.Threads;
import dev.headroom.trace.Cure;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.Step;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Frees the arrays that the application can no longer reach, as they pile up and before an allocation fails. */
public final class LeakCure {
    private static final int LINES = 5;
    private static final int MOST_RETRIES = 4;
    private static final long PATIENCE_MILLIS = 2000;

    final Savings savings;

    private final Engine engine;
    private final OpenArrays open;
    private final ExactAllocators allocators;
    private final BufferCure buffers;
    private final SweepSchedule schedule = new SweepSchedule();
    private final Refusals refusals = new Refusals();
    final Findable findable;
    private final Roster<Unmanaged> unmanaged = new Roster<>(Unmanaged::isOpen, resource -> resource.cell);

    /** Models, trainers and predictors, whose finalizers close their managers and so all that the program has on them. */
    private final Roster<WeakReference<Object>> owners = new Roster<>(owner -> !owner.refersTo(null), owner -> owner);

    /** Read by the calls that would see a sweep's claims, or change a gradient or a buffer that it has judged. */
    private final ReentrantReadWriteLock lists = new ReentrantReadWriteLock();

    private final AtomicInteger ownersCounted = new AtomicInteger();
    private final Map<String, Long> bytesByLine = new HashMap<>();
    private volatile boolean due;
    private volatile boolean hasNewArrays;
    private volatile List<DeviceMemory> devices = List.of();
    private boolean stopped;

    LeakCure(Engine engine, OpenArrays open, ExactAllocators allocators, BufferCure buffers, Cures.Listener listener) {
        this.engine = engine;
        this.open = open;
        this.allocators = allocators;
        this.buffers = buffers;
        findable = new Findable(engine, listener::notice);
        savings = new Savings(
                Cure.LEAKS,
                listener,
                (count, size) -> (size.equals(Sizes.format(0)) ? "has closed " : "has freed " + size + " in ")
                        + Text.count(count, "array") + " that the program could no longer reach");
    }

    void start() {

        buffers.relieveBy(() -> reclaim(2, Refusals.NO_CALLER));
    }

    void see(Step step) {
        devices = step.devices();
        if (schedule.isDue(step)) {
            due = true;
        }
    }

    void see(Finding finding) {
        if (schedule.isDue(finding)) {
            due = true;
        }
    }

    /** The thread that makes garbage is the one that waits for its collection. */
    public void arrayOpening() {
        if (!hasNewArrays) {
            hasNewArrays = true;
        }
        if (due && !isReadingLists()) {
            sweepIfDue();
        }
    }

    private synchronized void sweepIfDue() {
        if (due) {
            sweepKeepingOwners();
        }
    }

    public void leftWithoutManager(Object resource) {
        unmanaged.add(new Unmanaged(engine, resource));
    }

    public void ownerOpened(Object owner) {
        owners.add(new WeakReference<>(owner));
        ownersCounted.incrementAndGet();
    }

    public void named(Object array) {
        findable.named(array);
    }

    /** The call for a manager includes one for each of its sub-managers. */
    public void listing(Object manager) {
        if (!isReadingLists()) {
            findable.listed(manager);
        }
    }

    public void errorReachedJava() {
        refusals.reachedJava();
    }

    /** No sweep runs until it is unlocked. */
    public Lock holdSweeps() {
        Lock lock = lists.readLock();
        lock.lock();
        return lock;
    }

    private boolean isReadingLists() {
        return lists.getReadHoldCount() > 0;
    }

    /** Whether the caller can do without, as far as is known. */
    boolean isFutile(int failures, long caller) {
        return failures == 1 && refusals.isFutile(caller, allocated());
    }

    /** Since the latest sweep. */
    boolean hasNewArrays() {
        return hasNewArrays;
    }

    /** Returns whether it has closed any array. Only the {@code lastResort} lets finalizers close dropped models. */
    boolean sweepNow(boolean lastResort) {
        return !isReadingLists() && (sweepKeepingOwners() || (lastResort && finalizeDroppedOwners()));
    }

    /** Returns whether an allocation that has failed so often should be tried again. */
    boolean reclaim(int failures, long caller) {
        if (isReadingLists()) {
            return false;
        }
        long before = allocated();
        boolean freedAny = sweepNow(failures > 1);
        // Another thread may have swept since the failure. Later attempts need a reason.
        boolean again = failures == 1 || (failures <= MOST_RETRIES && (freedAny || allocated() < before));
        if (!again) {
            refusals.refused(caller, allocated());
        }
        return again;
    }

    private synchronized boolean sweepKeepingOwners() {
        List<WeakReference<Object>> all = owners.takeAll();
        all.forEach(owners::add);
        List<Object> held = new ArrayList<>();
        for (WeakReference<Object> reference : all) {
            Object owner = reference.get();
            Object manager = owner == null ? null : Reflect.get(owner, "manager");
            if (manager != null && Reflect.call(manager, "isOpen").equals(true)) {
                held.add(owner);
            }
        }
        try {
            return sweep();
        } finally {
            Reference.reachabilityFence(held);
        }
    }

    /** The last resort, as any full collection would do it. A finalizer may want a lock of this thread's. */
    private boolean finalizeDroppedOwners() {
        boolean freedAny = sweep();
        Thread finalizing = Daemon.start("finalize", Runtime.getRuntime()::runFinalization);
        boolean finished = Threads.uninterrupted(() -> {
            finalizing.join(PATIENCE_MILLIS);
            return true;
        });
        // What an owner refers to, such as its optimizer's state, stays reachable until its finalizer has run.
        return (finished && hasLostOwners() && sweep()) || freedAny;
    }

    /** Whether any has been collected since the last call. */
    private synchronized boolean hasLostOwners() {
        List<WeakReference<Object>> alive = owners.takeAll();
        alive.forEach(owners::add);
        return ownersCounted.getAndSet(alive.size()) > alive.size();
    }

    private synchronized boolean sweep() {
        due = false;
        hasNewArrays = false;
        if (stopped
                || !engine.framework.hasSeenAllDeletions()
                || !Threads.uninterrupted(() -> lists.writeLock().tryLock(PATIENCE_MILLIS, TimeUnit.MILLISECONDS))) {
            return false;
        }
        Sweep sweep = new Sweep(engine, open, unmanaged, this::mustStay, findable::isListed);
        Runnable freeing;
        try {
            freeing = sweep.find();
        } finally {
            lists.writeLock().unlock();
        }
        long before = allocated();
        long onCpu = NativeCures.allocated(Allocators.CPU);
        freeing.run();
        buffers.freeEnded();
        long saved = Math.max(0, before - allocated());
        if (onCpu - NativeCures.allocated(Allocators.CPU) > MIB) {
            // Garbage lies between what stays, so glibc would keep its pages.
            NativeCures.trimMalloc();
        }
        schedule.swept(saved);
        due = false;
        account(sweep, saved);
        return sweep.freed > 0;
    }

    private void account(Sweep sweep, long saved) {
        savings.add(sweep.freed, saved);
        sweep.bytesByLine.forEach((line, bytes) -> bytesByLine.merge(line, bytes, Long::sum));
        savings.at(bytesByLine.keySet().stream()
                .filter(line -> !line.isEmpty() && bytesByLine.getOrDefault(line, 0L) >= MIB)
                .sorted(Comparator.comparing(bytesByLine::get).reversed())
                .limit(LINES)
                .toList());
        savings.publishIfNotable();
    }

    /** {@code zeroGradients} finds leaves through their managers, which matters while their gradients can be seen. */
    private boolean mustStay(Object array) {
        return findable.isNamed(array)
                || !open.test(
                        array,
                        handle -> !allocators.requiresGrad(handle)
                                || allocators.hasGraph(handle)
                                || !NativeCures.isShared(handle));
    }

    private long allocated() {
        return NativeCures.allocated(Allocators.CPU)
                + devices.stream()
                        .filter(device -> !device.isCpu())
                        .mapToLong(device -> NativeCures.allocated(Allocators.index(device.name())))
                        .sum();
    }

    synchronized void stop() {
        stopped = true;

        unmanaged.takeAll();
    }
}
