package dev.headroom.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Objects;

/** Headroom's own version. */
public final class Version {
    private Version() {}

    public static String get() {
        try (InputStream in = Version.class.getClassLoader().getResourceAsStream("dev/headroom/version.txt")) {
            return new String(Objects.requireNonNull(in).readAllBytes(), UTF_8).strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
