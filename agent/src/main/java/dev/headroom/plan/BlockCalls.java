package dev.headroom.plan;

import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The calls of blocks in a step's forwards, as the paths of its allocations show them. */
final class BlockCalls {
    private final IdentityHashMap<Script.Request, Call> makers = new IdentityHashMap<>();

    private static final class Call {
        final String path;
        final @Nullable Call outer;

        @Nullable
        Call next;

        @Nullable
        Call latestInner;

        Script.@Nullable Request output;
        long end;

        /** A sequence makes none of its own. */
        boolean makesArrays;

        Call(String path, @Nullable Call outer) {
            this.path = path;
            this.outer = outer;
        }

        boolean contains(String other) {
            return outer == null || other.equals(path) || other.startsWith(path + "/");
        }

        Call enter(String inner) {
            int slash = inner.indexOf('/', path.length() + 1);
            Call call = new Call(slash < 0 ? inner : inner.substring(0, slash), this);
            if (latestInner != null) {
                latestInner.next = call;
            }
            latestInner = call;
            return call;
        }
    }

    /** {@code made} are in the order of their allocation. */
    BlockCalls(List<Script.Request> made) {
        Call call = new Call("", null);
        for (Script.Request request : made) {
            String path = request.place().block();
            while (call.outer != null && !call.contains(path)) {
                call = call.outer;
            }
            while (!call.path.equals(path)) {
                call = call.enter(path);
            }
            makers.put(request, call);
            call.makesArrays |= request.isArray();
            for (Call each = call; each != null; each = each.outer) {
                each.end = request.from();
                each.output = request.isArray() ? request : each.output;
            }
        }
    }

    /** The last allocation for which the array is still needed, or 0 if the model returns it. A block's last array is its output. */
    @SuppressWarnings("ReferenceEquality") // Two requests may be alike.
    long lastUse(Script.Request array) {
        Call holder = Objects.requireNonNull(makers.get(array));
        while (holder.output == array && holder.outer != null) {
            if (!holder.outer.makesArrays && holder.next != null) {
                return holder.next.end;
            }
            holder = holder.outer;
        }
        return holder.outer == null ? 0 : holder.end;
    }
}
