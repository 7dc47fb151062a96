package dev.headroom.review;

import dev.headroom.trace.Census;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Who held a device over the run. Each point has the figures of one census unchanged, so no split is shown that was never true.
 *
 * @param moments for each point, when its figures were counted
 * @param parts by owner, with -1 before the first census
 */
record OwnerSeries(List<String> moments, Map<String, List<Long>> parts) {
    static OwnerSeries of(Timeline timeline, String device) {
        List<Timeline.Owners> counts = timeline.owners().stream()
                .filter(count -> partsOf(count, device).isPresent())
                .toList();
        OwnerSeries series = new OwnerSeries(new ArrayList<>(), new LinkedHashMap<>());
        long before = -1;
        for (Timeline.Point point : counts.isEmpty() ? List.<Timeline.Point>of() : timeline.points()) {
            Optional<Timeline.Owners> shown = shownAt(counts, before, point.position);
            series.moments.add(shown.map(Timeline.Owners::moment).orElse(""));
            for (String owner : partsOf(counts.get(0), device).orElseThrow().keySet()) {
                series.parts
                        .computeIfAbsent(owner, none -> new ArrayList<>())
                        .add(shown.flatMap(count -> partsOf(count, device))
                                .map(parts -> parts.get(owner))
                                .orElse(-1L));
            }
            before = point.position;
        }
        return series;
    }

    /** One from a step's end has that step's batch in it, so it is shown only there, unless the run has no other. */
    private static Optional<Timeline.Owners> shownAt(List<Timeline.Owners> counts, long after, long upTo) {
        List<Timeline.Owners> soFar =
                counts.stream().filter(count -> count.position() <= upTo).toList();
        boolean anyLasts = soFar.stream().anyMatch(Timeline.Owners::lasts);
        return soFar.stream()
                .filter(count -> count.lasts() || count.position() > after || !anyLasts)
                .reduce((earlier, later) -> later);
    }

    private static Optional<Map<String, Long>> partsOf(Timeline.Owners count, String device) {
        return count.devices().stream()
                .filter(split -> split.name().equals(device))
                .findFirst()
                .map(Census.Split::parts);
    }
}
