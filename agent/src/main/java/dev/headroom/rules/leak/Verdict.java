package dev.headroom.rules.leak;

import static dev.headroom.trace.RuleNames.LEAK;

import dev.headroom.trace.Limit;

/**
 * What there is to say of some growth.
 *
 * @param bytes what it holds so far
 * @param share the part of the growth that stays, where cure=leaks frees the rest
 * @param mayClose the manager that the forecast assumes to stay open, or ""
 * @param waits whether it is too early to state, though other leaks' forecasts allow for it already
 */
record Verdict(
        String rule,
        Nature nature,
        boolean warns,
        long bytes,
        double share,
        GrowthRate rate,
        Room room,
        String mayClose,
        LeakAdvice advice,
        boolean waits) {
    enum Nature {
        /** It may be meant, so it is withdrawn when it stops. */
        GROWTH,
        /** It stays on record when it stops. */
        FAULT,
        /** A fault unless its manager turns out to close again and again. */
        SCOPED_FAULT,
        /** Garbage from code without steps: a fault unless steps follow, which show that it was set-up. */
        SET_UP
    }

    Verdict asWarning() {
        return new Verdict(rule, nature, true, bytes, share, rate, room, mayClose, advice, waits);
    }

    /** Of what stays. */
    double bytesPerRecord() {
        return share * rate.bytesPerRecord();
    }

    /** With the room that other leaks leave it. That of direct buffers already allows for all that fills them. */
    Verdict beside(double otherBytesPerRecord) {
        if (otherBytesPerRecord <= 0 || room.limit() == Limit.DIRECT_BUFFERS || room.bytes() == Room.UNLIMITED) {
            return this;
        }
        Room left = room.times(bytesPerRecord() / (bytesPerRecord() + otherBytesPerRecord));
        return new Verdict(rule, nature, warns, bytes, share, rate, left, mayClose, advice, waits);
    }

    static Verdict ofGauge(Nature nature, boolean warns, GrowthRate rate, Room room, LeakAdvice advice) {
        return new Verdict(LEAK, nature, warns, rate.total().bytes(), 1, rate, room, "", advice, false);
    }
}
