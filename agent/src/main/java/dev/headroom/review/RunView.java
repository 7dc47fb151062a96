package dev.headroom.review;

import dev.headroom.plan.Peak;
import dev.headroom.review.Timeline.Levels;
import dev.headroom.review.Timeline.Point;
import dev.headroom.trace.Blocks;
import dev.headroom.trace.Census;
import dev.headroom.trace.Models;
import dev.headroom.trace.Remedy;
import dev.headroom.trace.Tally;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** All that the page shows of one run. A series has a value for each point of the axis, and -1 for no reading. */
record RunView(
        String name,
        String facts,
        Verdict verdict,
        List<Tile> tiles,
        List<String> notes,
        List<String> cures,
        List<Review.Mark> findings,
        List<Fit> fit,
        List<Remedy> remedies,
        String notInDjl,
        List<Models.Model> models,
        Axis axis,
        List<DeviceView> devices,
        HostView host,
        List<Blocks.Block> blocks,
        List<Census.LiveTensor> tensors,
        String tensorsCounted,
        List<Timeline.Transfer> transfers) {

    /** {@code validation} is each point's share of validation steps, in per cent. */
    record Axis(
            List<Long> positions,
            List<String> names,
            List<String> ticks,
            List<Long> numbers,
            List<Long> validation,
            List<String> checkpoints) {}

    /** It has a peak or none, and then the fullest census stands in. */
    record DeviceView(
            Tally.Peak top,
            Map<String, List<Long>> series,
            OwnerSeries owners,
            List<PeakView> peak,
            Map<String, Long> atCensus,
            String counted,
            Map<String, Long> managers) {}

    /** {@code position} is on the axis, or 0. */
    record PeakView(
            long bytes,
            boolean isThePeak,
            String moment,
            long position,
            String spare,
            List<Peak.Share> shares,
            List<Blocks.Block> blocks,
            List<Blocks.Block> layers) {}

    record HostView(
            long peak, long limit, Map<String, List<Long>> series, Map<String, Long> atCensus, String counted) {}

    static RunView of(Review review) {
        List<Point> points = review.timeline.points();
        Axis axis = new Axis(
                column(points, point -> point.position),
                column(points, point -> point.name.full()),
                column(points, point -> point.name.brief()),
                column(points, point -> point.name.number()),
                column(
                        points,
                        point -> point.validations == 0 ? 0 : Math.max(1, 100 * point.validations / point.records)),
                column(points, point -> point.checkpoint));
        HostView host = new HostView(
                review.tally.rssPeak(),
                review.tally.host().limit(),
                Map.of(
                        "rss",
                        column(points, point -> point.rss),
                        "heap",
                        column(points, point -> point.heap),
                        "limit",
                        column(points, point -> point.limit)),
                review.peakHost().map(Census.HostSplit::parts).orElse(Map.of()),
                review.timeline.fullestHostMoment());
        List<Review.Mark> findings = review.marks.values().stream()
                .map(mark -> new Review.Mark(
                        review.tally.asOfNow(mark.finding()), mark.position(), mark.firstStep(), mark.cleared()))
                .sorted(Comparator.<Review.Mark, Boolean>comparing(
                                mark -> !mark.cleared().isEmpty())
                        .thenComparing(Review.Mark::finding, RunText.causeFirst(review)))
                .toList();
        Optional<Fit> fit = Fit.ofGpu(review);
        List<Remedy> remedies = review.latestFailure().isPresent()
                ? RunText.otherRemedies(review)
                : fit.map(Fit::remedies).orElse(List.of());
        return new RunView(
                review.name(),
                RunText.facts(review),
                review.verdict().before(review.tally.standing()),
                Tile.of(review),
                Stream.concat(RunText.caches(review).stream(), review.notes.stream())
                        .toList(),
                RunText.cures(review),
                findings,
                fit.stream().toList(),
                remedies,
                FitNotes.NOT_IN_DJL,
                review.models.all(),
                axis,
                column(review.devices(), peak -> view(review, peak)),
                host,
                review.highestPeak().isPresent() ? List.of() : review.leafBlocks(),
                review.largestTensors(),
                review.tensorsCounted(),
                review.timeline.transfers());
    }

    private static DeviceView view(Review review, Tally.Peak top) {
        String device = top.device();
        List<Levels> levels = column(review.timeline.points(), point -> point.on(device));
        List<Long> allocated = column(levels, Levels::allocated);
        Map<String, List<Long>> series = Map.of(
                "allocated",
                allocated,
                "peak",
                column(levels, Levels::peak),
                "reserved",
                column(levels, Levels::reserved),
                "stranded",
                column(levels, Levels::stranded),
                "capacity",
                column(levels, Levels::capacity),
                "available",
                column(levels, Levels::available));
        return new DeviceView(
                top,
                series,
                OwnerSeries.of(review.timeline, device),
                review.peak(device).map(peak -> view(review, peak, top)).stream()
                        .toList(),
                review.peakSplit(device).map(Census.Split::parts).orElse(Map.of()),
                review.peakCounted(device),
                review.peakManagers(device));
    }

    private static PeakView view(Review review, Peak peak, Tally.Peak top) {
        return new PeakView(
                peak.bytes(),
                RunText.isThePeak(peak, top),
                RunText.moment(peak, top),
                review.timeline.positionOf(peak.kind(), peak.step()),
                peak.describeSpare(),
                peak.shares(),
                Blocks.Block.listOf(peak.byPartOfTheModel()),
                Blocks.Block.listOf(peak.byLayer()));
    }

    private static <T, V> List<V> column(List<T> rows, Function<T, V> value) {
        return rows.stream().map(value).toList();
    }
}
