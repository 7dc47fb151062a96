package dev.headroom.ledger;

import dev.headroom.probe.Allocators;
import dev.headroom.sites.Origin;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;

/**
 * Says whether cure=leaks frees an account's garbage. To the heap walk and the sweep alike, garbage is what the program
 * cannot reach without DJL's managers. The sweep still spares what the program or DJL may find again: an array with a
 * name, on a manager that the program lists, or in an open NDScope.
 */
public final class RetentionPolicy {
    private final OpenArrays open;
    private final Allocators allocators;
    private final AtomicInteger sweeps = new AtomicInteger();

    RetentionPolicy(OpenArrays open, Allocators allocators) {
        this.open = open;
        this.allocators = allocators;
    }

    /** cure=leaks is about to free what it has found. */
    public void sweepBegins() {
        sweeps.incrementAndGet();
    }

    public void wrapperSwept(long handle) {
        Resource wrapper = open.wrappers.find(handle);
        if (wrapper != null) {
            wrapper.cured = true;
            open.wrappers.remove(handle);
        }
    }

    /** cure=leaks is about to close it. {@code lasting} gets its line and bytes, unless a batch would have closed it. */
    public void arraySwept(long handle, BiConsumer<String, Long> lasting) {
        ArrayTable.Stripe stripe = open.table().stripe(handle);
        synchronized (stripe) {
            Entry tensor = stripe.find(handle);
            ManagerEntry manager = tensor == null || tensor.manager == null
                    ? null
                    : open.managers().find(tensor.manager);
            if (tensor != null && (tensor.lot != null || manager == null || manager.isBooked())) {
                tensor.cured = true;
                tensor.address = tensor.lot == null ? allocators.address(tensor) : tensor.address;
                Origin origin = tensor.lot == null ? tensor.origin : tensor.lot.account.origin;
                lasting.accept(origin == null ? "" : origin.line(), tensor.bytes);
            }
        }
    }

    /** cure=offload may have taken the array's storage off its device, or brought it back to another address. */
    public void storageMoved(long handle) {
        ArrayTable.Stripe stripe = open.table().stripe(handle);
        synchronized (stripe) {
            Entry tensor = stripe.find(handle);
            if (tensor != null && (tensor.lot == null || tensor.address != allocators.address(tensor))) {
                int device = tensor.device;
                allocators.closed(tensor);
                allocators.opened(tensor, false);
                tensor.device = device;
                stripe.unsettle(tensor);
            }
        }
    }

    int sweeps() {
        return sweeps.get();
    }

    /** The sweep's own answer counts. Until there is one, the latest array tells what it will be. */
    boolean isCurable(List<Account> members) {
        return members.stream().anyMatch(member -> member.cured.handles() > 0)
                || (!open.framework.hasOpenScope() && members.stream().anyMatch(this::mayBeSwept));
    }

    private boolean mayBeSwept(Account account) {
        return account.role != Role.MANAGER
                && account.sweepsBefore == sweeps()
                && account.example()
                        .filter(entry -> !entry.named || entry.role == Role.REPLACED)
                        .isPresent();
    }
}
