package dev.headroom.cli;

import dev.headroom.rules.Diagnosis;
import dev.headroom.rules.OomMessage;
import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Run;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "explain",
        description = "Says why an allocation failed, from the message in any log.",
        footer = {"  java -jar headroom.jar explain train.log", "  kubectl logs my-job | java -jar headroom.jar explain"
        })
final class ExplainCommand extends Subcommand {
    @Parameters(paramLabel = "FILE", arity = "0..1", description = "The log. Default: standard input.")
    @Nullable
    Path log;

    @Override
    public Integer call() throws IOException {
        Path file = log == null || log.toString().equals("-") ? null : log;
        String name = file == null ? "standard input" : file.toString();
        List<OomMessage> messages;
        try (InputStream in = file == null ? System.in : open(file)) {
            messages = LogScanner.scan(in);
        } catch (IOException e) {
            throw new IOException("cannot read " + name + ": " + Text.reason(e), e);
        }
        if (messages.isEmpty()) {
            throw new IOException("found no out-of-memory message in " + name
                    + "; for a job that was killed without one, run report on its trace");
        }
        // A message with figures says more than the errors that follow from it.
        List<OomMessage> telling = messages.stream()
                .filter(message -> message.allocated() != OomMessage.UNKNOWN)
                .toList();
        String separator = "";
        for (OomMessage message : telling.isEmpty() ? messages : telling) {
            out().print(separator);
            print(message);
            separator = System.lineSeparator();
        }
        return 0;
    }

    private void print(OomMessage message) {
        Diagnosis diagnosis = Diagnosis.of(message, Run.UNKNOWN);
        out().println("cause: " + diagnosis.cause());
        out().println("  " + diagnosis.reason());
        row("requested", message.request());
        if (LongStream.of(message.capacity(), message.allocated(), message.reserved(), message.free())
                .allMatch(figure -> figure >= 0)) {
            row("capacity, made up of", message.capacity());
            row("  allocated by PyTorch", message.allocated());
            row("  reserved but unallocated", message.reserved() - message.allocated());
            row("  outside PyTorch", Math.max(0, message.capacity() - message.reserved() - message.free()));
            row("  free", message.free());
        }
        out().println("fix: " + diagnosis.fix());
    }

    private void row(String name, long bytes) {
        if (bytes >= 0) {
            out().printf("  %8s  %s%n", Sizes.format(bytes), name);
        }
    }
}
