package dev.headroom.review;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.support.Version;
import dev.headroom.trace.Json;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Pages that work offline. A trace's text reaches them only as JSON, and their scripts set that only as text. */
public final class HtmlReport {
    /** Of a large cluster, the page charts the runs that matter most. The others have their verdict, peaks and findings. */
    public static final int MAX_RUNS = 16;

    private static final String UPLOT = "META-INF/resources/webjars/uplot/1.6.30/dist/";
    private static final String OWN = "dev/headroom/review/";

    private record ReportPage(String version, List<FleetView> fleet, int charted, List<RunView> runs) {}

    private record FleetView(Verdict.Status status, String headline, List<Row> rows, List<Fleet.Group> groups) {}

    /** {@code index} is among the page's runs. */
    private record Row(String name, int index, Verdict.Status status, String headline, String steps, long peak) {}

    private record DiffPage(String version, Diff diff, RunView before, RunView after) {}

    private HtmlReport() {}

    /** The runs that the page charts: the one that stands out, and then the worst. */
    public static List<Review> charted(List<Review> reviews) {
        Review first = reviews.get(reviews.size() == 1 ? 0 : Fleet.of(reviews).standout());
        return Stream.concat(Stream.of(first), Fleet.worstFirst(reviews))
                .distinct()
                .limit(MAX_RUNS)
                .toList();
    }

    /** {@code charted} have all their detail. */
    public static void write(List<Review> reviews, List<Review> charted, OutputStream out) throws IOException {
        Set<Path> files = charted.stream().map(review -> review.file).collect(Collectors.toSet());
        List<Review> others =
                reviews.stream().filter(review -> !files.contains(review.file)).toList();
        others.forEach(Review::dropDetail);
        List<Review> all = Stream.concat(charted.stream(), others.stream()).toList();
        List<FleetView> fleet = reviews.size() == 1 ? List.of() : List.of(view(reviews, all));
        write(
                new ReportPage(
                        Version.get(),
                        fleet,
                        charted.size(),
                        all.stream().map(RunView::of).toList()),
                "report.js",
                out);
    }

    public static void writeDiff(Diff diff, Review before, Review after, OutputStream out) throws IOException {
        write(new DiffPage(Version.get(), diff, RunView.of(before), RunView.of(after)), "diff.js", out);
    }

    private static FleetView view(List<Review> reviews, List<Review> onThePage) {
        List<Path> files = onThePage.stream().map(review -> review.file).toList();
        List<Row> rows = Fleet.worstFirst(reviews)
                .map(review -> new Row(
                        review.name(),
                        files.indexOf(review.file),
                        review.verdict().status(),
                        review.verdict().headline(),
                        review.tally.describeSteps(),
                        Fleet.peak(review)))
                .toList();
        long failed =
                rows.stream().filter(row -> row.status == Verdict.Status.FAILED).count();
        Fleet fleet = Fleet.of(reviews);
        return new FleetView(
                rows.get(0).status,
                (failed == 0 ? "" : failed + " of " + rows.size() + " runs failed. ") + fleet.headline(),
                rows,
                fleet.groups());
    }

    private static void write(Record page, String script, OutputStream out) throws IOException {
        StringBuilder scripts = new StringBuilder(resource(UPLOT + "uPlot.iife.min.js"));
        for (String name : List.of("elements.js", "charts.js", "icicle.js", script)) {
            scripts.append(resource(OWN + name));
        }
        Map<String, String> parts = Map.of(
                "styles",
                resource(UPLOT + "uPlot.min.css") + resource(OWN + "report.css"),
                "scripts",
                scripts.toString(),
                "data",
                Json.of(page).replace("<", "\\u003c"));
        out.write(Pattern.compile("\\{\\{(\\w+)}}")
                .matcher(resource(OWN + "report.html"))
                .replaceAll(slot -> Matcher.quoteReplacement(parts.getOrDefault(slot.group(1), "")))
                .getBytes(UTF_8));
    }

    private static String resource(String name) throws IOException {
        try (InputStream in = HtmlReport.class.getClassLoader().getResourceAsStream(name)) {
            return new String(Objects.requireNonNull(in, name).readAllBytes(), UTF_8);
        }
    }
}
