package dev.headroom.probe;

import dev.headroom.support.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Locale;

/** Loads native libraries from the jar by way of a private folder, and leaves nothing behind. */
public final class NativeLibraries {
    private final Path parent;

    public NativeLibraries(Path parent) {
        this.parent = parent;
    }

    /** Such as {@code linux-x86_64}. */
    static String platform() {
        return System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
                + System.getProperty("os.arch").replace("amd64", "x86_64");
    }

    void load(String resource) throws IOException {
        try (InputStream library = NativeLibraries.class.getClassLoader().getResourceAsStream(resource)) {
            if (library == null) {
                throw new IOException("the jar has no native code for " + System.getProperty("os.name") + " on "
                        + System.getProperty("os.arch"));
            }
            load(library, resource.substring(resource.lastIndexOf('/') + 1));
        }
    }

    private void load(InputStream library, String name) throws IOException {
        // Files.createTempDirectory would first start SecureRandom, which takes longer than all the rest.
        Path folder = parent.resolve("headroom-" + Long.toHexString(System.nanoTime()))
                .toAbsolutePath();
        Path file = folder.resolve(name);
        try {
            createPrivate(folder);
        } catch (IOException e) {
            throw unusable(e);
        }
        try {
            Files.copy(library, file);
            System.load(file.toString());
        } catch (IOException e) {
            throw unusable(e);
        } catch (UnsatisfiedLinkError e) {
            String reason = Text.reason(e).replace(file + ": ", "");
            throw reason.contains("failed to map")
                    ? unusable(new IOException("it is mounted noexec", e))
                    : new IOException(reason, e);
        } finally {
            // Windows cannot delete a library that is loaded.
            if (!file.toFile().delete() || !folder.toFile().delete()) {
                folder.toFile().deleteOnExit();
                file.toFile().deleteOnExit();
            }
        }
    }

    private static void createPrivate(Path folder) throws IOException {
        if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            Files.createDirectory(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        } else {
            Files.createDirectory(folder);
        }
    }

    private IOException unusable(IOException cause) {
        return new IOException(
                "native code cannot be loaded from " + parent + " (" + Text.reason(cause)
                        + "); name another folder with the option tmpdir=FOLDER",
                cause);
    }
}
