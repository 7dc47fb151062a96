package dev.headroom.plan;

import java.util.function.Predicate;

/**
 * The work that a step is replayed with.
 *
 * @param stretch how many times as long as the profiled inputs these are
 * @param requests how many run at once
 * @param omitted the allocations that a remedy does away with
 */
public record Load(long batch, double stretch, long requests, Predicate<Script.Request> omitted, Relief relief) {
    Load(long batch, double stretch, long requests) {
        this(batch, stretch, requests, request -> false, Relief.NONE);
    }

    public Load withBatch(long other) {
        return new Load(other, stretch, requests, omitted, relief);
    }

    public Load with(Relief cure) {
        return new Load(batch, stretch, requests, omitted, cure);
    }

    Load without(Predicate<Script.Request> gone) {
        return new Load(batch, stretch, requests, gone, relief);
    }
}
