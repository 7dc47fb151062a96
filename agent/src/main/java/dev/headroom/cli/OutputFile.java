package dev.headroom.cli;

import dev.headroom.support.Text;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import picocli.CommandLine.Option;

/** Writes a result whole or not at all, never over an input, and over another file only with {@code --force}. */
final class OutputFile {
    @Option(
            names = {"-f", "--force"},
            description = "Replaces the output file if it exists.")
    boolean force;

    interface Content {
        void writeTo(OutputStream out) throws IOException;
    }

    void check(Path target, List<Path> inputs) throws IOException {
        if (Files.isDirectory(target)) {
            throw new IOException("cannot write " + target + ": it is a folder");
        }
        if (!Files.isRegularFile(target)) {
            return;
        }
        for (Path input : inputs) {
            if (Files.exists(input) && Files.isSameFile(input, target)) {
                throw new IOException("will not write " + target + ": it is also an input");
            }
        }
        if (!force && Files.size(target) > 0) {
            throw new IOException("will not write " + target + ": it exists; add --force to replace it");
        }
    }

    void write(Path target, Content content) throws IOException {
        if (Files.exists(target) && !Files.isRegularFile(target)) {
            write(target, target, content);
            return;
        }
        Path real = Files.exists(target) ? target.toRealPath() : target;
        Path partial = real.resolveSibling(
                real.getFileName() + "." + ProcessHandle.current().pid() + ".tmp");
        try {
            write(target, partial, content);
            Files.move(partial, real, StandardCopyOption.REPLACE_EXISTING);
        } finally {
            partial.toFile().delete();
        }
    }

    private static void write(Path target, Path file, Content content) throws IOException {
        OutputStream opened;
        try {
            opened = Files.newOutputStream(file);
        } catch (IOException e) {
            throw new IOException("cannot write " + target + ": " + Text.reason(e), e);
        }
        try (OutputStream out = new BufferedOutputStream(opened, 1 << 16)) {
            content.writeTo(out);
        }
    }
}
