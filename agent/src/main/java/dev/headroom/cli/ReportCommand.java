package dev.headroom.cli;

import dev.headroom.review.HtmlReport;
import dev.headroom.review.Review;
import dev.headroom.review.TextReport;
import dev.headroom.support.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "report",
        description = "Says whether a run fits, and if not, why and what to change.",
        footer = {
            "  java -jar headroom.jar report run.jsonl",
            "  java -jar headroom.jar report run.jsonl --html run.html",
            "  java -jar headroom.jar report traces-of-all-executors/"
        })
final class ReportCommand extends Subcommand {
    @Parameters(
            paramLabel = "TRACE",
            arity = "1..*",
            description = "Traces, or folders of *.jsonl and *.jsonl.gz files.")
    List<Path> traces = List.of();

    @Option(names = "--html", paramLabel = "FILE", description = "Also writes one page that works offline.")
    @Nullable
    Path html;

    @Mixin
    OutputFile output = new OutputFile();

    @Override
    public Integer call() throws IOException {
        Map<Path, List<Path>> files = new LinkedHashMap<>();
        for (Path trace : traces) {
            files.put(trace, Files.isDirectory(trace) ? tracesIn(trace) : List.of(trace));
        }
        if (html != null) {
            output.check(html, files.values().stream().flatMap(List::stream).toList());
        }
        List<Review> reviews = new ArrayList<>();
        for (Map.Entry<Path, List<Path>> given : files.entrySet()) {
            reviews.addAll(reviewAll(given.getKey(), given.getValue()));
        }
        if (html != null) {
            output.write(html, out -> HtmlReport.write(reviews, out));
        }
        TextReport.print(reviews, out());
        return 0;
    }

    private static List<Path> tracesIn(Path folder) throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.filter(file -> file.toString().endsWith(".jsonl")
                            || file.toString().endsWith(".jsonl.gz"))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw new IOException("cannot read " + folder + ": " + Text.reason(e), e);
        }
    }

    /** One executor that left an empty file must not hide the others. */
    private List<Review> reviewAll(Path given, List<Path> files) throws IOException {
        List<Review> reviews = new ArrayList<>();
        List<IOException> failures = new ArrayList<>();
        for (Path file : files) {
            try {
                reviews.add(review(file));
            } catch (IOException e) {
                failures.add(e);
            }
        }
        if (reviews.isEmpty()) {
            throw failures.isEmpty()
                    ? new IOException(given + " holds no *.jsonl or *.jsonl.gz file")
                    : failures.get(0);
        }
        failures.forEach(failure -> err().println("note: " + Text.reason(failure)));
        return reviews;
    }
}
