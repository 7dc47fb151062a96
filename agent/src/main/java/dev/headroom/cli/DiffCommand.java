package dev.headroom.cli;

import dev.headroom.review.Diff;
import dev.headroom.trace.Json;
import java.io.IOException;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "diff",
        description = "Says which peak, owner and block changed between two runs.",
        footer = "  java -jar headroom.jar diff main.jsonl branch.jsonl")
final class DiffCommand extends Subcommand {
    @Parameters(index = "0", paramLabel = "BEFORE", description = "The earlier trace.")
    Path before = Path.of("");

    @Parameters(index = "1", paramLabel = "AFTER", description = "The later trace.")
    Path after = Path.of("");

    @Option(names = "--json", description = "Prints the result as JSON.")
    boolean json;

    @Override
    public Integer call() throws IOException {
        Diff diff = Diff.of(review(before), review(after));
        if (json) {
            out().println(Json.of(diff));
        } else {
            diff.print(out());
        }
        return 0;
    }
}
