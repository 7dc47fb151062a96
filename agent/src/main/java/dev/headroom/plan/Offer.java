package dev.headroom.plan;

import dev.headroom.support.Sizes;
import dev.headroom.trace.Cure;
import dev.headroom.trace.Purpose;
import dev.headroom.trace.Remedy;
import java.util.Comparator;
import java.util.List;

/**
 * A remedy before it is ranked.
 *
 * @param purpose of the bytes that it does away with
 * @param keepsResults whether the program would compute what it does now
 * @param action what to do, with the call that does it
 */
public record Offer(String name, Purpose purpose, boolean keepsResults, String action, long saves, boolean fits) {
    /** What is known of a change that is enough. */
    public enum Promise {
        /** Nothing has run out. */
        NONE(""),
        /** The whole step has been replayed. */
        FITS(", and fits"),
        /** What the program would have asked for next is unknown. */
        REQUEST(", and makes room for this request");

        private final String words;

        Promise(String words) {
            this.words = words;
        }
    }

    public boolean isCure() {
        return name.startsWith("cure=");
    }

    public Offer asEnough() {
        return new Offer(name, purpose, keepsResults, action, saves, true);
    }

    /** What cure=leaks frees is known only for the moment of the failure. */
    private Promise limit(Promise promise) {
        return name.equals("cure=" + Cure.LEAKS) && promise == Promise.FITS ? Promise.REQUEST : promise;
    }

    /** Those that are enough come first, and among them those that leave the results unchanged. A cure comes after a mended program. */
    public static List<Remedy> rank(List<Offer> offers, Promise promise) {
        return offers.stream()
                .sorted(Comparator.comparing((Offer offer) -> !offer.fits)
                        .thenComparing(offer -> !offer.keepsResults)
                        .thenComparing(offer -> offer.limit(promise))
                        .thenComparing(Offer::isCure)
                        .thenComparingLong(offer -> -offer.saves))
                .map(offer -> new Remedy(
                        offer.name,
                        offer.saves,
                        offer.fits,
                        offer.action + " (saves " + Sizes.format(offer.saves)
                                + (offer.fits ? offer.limit(promise).words : ", which is not enough") + ")"))
                .toList();
    }
}
