package dev.headroom.review;

import dev.headroom.support.Sizes;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Finding;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Tally;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** One memory against its limit. Where there is a limit, the parts add up to it. */
record Tile(String title, long bytes, long limit, Map<String, Long> parts, Verdict.Status tone, String remark) {
    static List<Tile> of(Review review) {
        return Stream.concat(
                        review.devices().stream().map(peak -> ofDevice(review, peak)),
                        review.tally.rssPeak() > 0 ? Stream.of(ofHost(review)) : Stream.empty())
                .toList();
    }

    private static Tile ofDevice(Review review, Tally.Peak peak) {
        String device = peak.device();
        Optional<Finding> failure =
                review.latestFailure().filter(found -> found.device().equals(device));
        Optional<DeviceMemory> then = review.last.devicesAtFailure.stream()
                .filter(each -> failure.isPresent() && each.name().equals(device) && each.capacity() > 0)
                .findFirst();
        if (then.isPresent()) {
            DeviceMemory full = then.get();
            return new Tile(
                    device + " when it ran out",
                    full.allocated(),
                    full.capacity(),
                    parts(
                            full.capacity(),
                            "in tensors",
                            full.allocated(),
                            "unusable or outside PyTorch",
                            Math.max(full.reserved(), full.allocated()) + full.outside(),
                            "free"),
                    Verdict.Status.FAILED,
                    remark(review, device));
        }
        return new Tile(
                device.equals(DeviceMemory.CPU) ? "Peak of CPU tensors" : "Peak on " + device,
                peak.allocated(),
                peak.capacity(),
                parts(
                        peak.capacity(),
                        "in tensors",
                        peak.allocated(),
                        "unusable or outside PyTorch",
                        peak.needed(),
                        failure.isPresent() ? "free" : "to spare"),
                tone(review, peak.needed(), peak.capacity(), device),
                remark(review, device));
    }

    private static Tile ofHost(Review review) {
        HostMemory host = review.tally.host();
        long rss = review.tally.rssPeak();
        long used = rss + Math.max(0, host.others());
        String[] names = {Finding.HOST, Finding.HEAP, DeviceMemory.CPU};
        return new Tile(
                "Peak on the host",
                rss,
                host.limit(),
                parts(host.limit(), "resident", rss, "held by others", used, "free"),
                tone(review, used, host.limit(), names),
                remark(review, names));
    }

    private static Map<String, Long> parts(long limit, String own, long bytes, String others, long used, String rest) {
        Map<String, Long> parts = new LinkedHashMap<>();
        if (limit > 0) {
            parts.put(own, bytes);
            parts.put(others, Math.max(0, Math.min(used, limit) - bytes));
            parts.put(rest, Math.max(0, limit - Math.max(used, bytes)));
        }
        return parts;
    }

    /** Green is only for a run that ended well, with room left and no warning about this memory. */
    private static Verdict.Status tone(Review review, long needed, long limit, String... devices) {
        if (failureOn(review, devices).isPresent()
                || (limit > 0 && needed > limit / 10 * 9 && review.verdict().status() == Verdict.Status.FAILED)) {
            return Verdict.Status.FAILED;
        }
        if (review.warnings().stream().anyMatch(warning -> List.of(devices).contains(warning.device()))
                || (limit > 0 && needed > limit / 4 * 3)) {
            return Verdict.Status.WARNED;
        }
        return review.endedWell() ? Verdict.Status.FITS : Verdict.Status.UNKNOWN;
    }

    private static Optional<Finding> failureOn(Review review, String... devices) {
        return review.latestFailure().filter(found -> List.of(devices).contains(found.device()));
    }

    private static String remark(Review review, String... devices) {
        return failureOn(review, devices)
                .map(failure ->
                        (failure.bytes() > 0 ? "A request for " + Sizes.format(failure.bytes()) : "An allocation")
                                + " was refused.")
                .or(() -> Verdict.soonestLeak(review)
                        .filter(leak -> List.of(devices).contains(leak.device()) && leak.fullAtStep() > 0)
                        .map(leak -> "A leak would fill " + Verdict.forecast(leak) + "."))
                .orElse("");
    }
}
