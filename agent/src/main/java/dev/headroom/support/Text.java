package dev.headroom.support;

import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;

/** Small helpers for what people read. */
public final class Text {
    private Text() {}

    /** Spells out control characters, so that a name cannot forge a line of a log or steer a terminal. */
    public static String oneLine(String text) {
        StringBuilder line = new StringBuilder(text.length());
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c == '\n' || c == '\r') {
                line.append(c == '\n' ? "\\n" : "\\r");
            } else if (Character.isISOControl(c) || c == 0x2028 || c == 0x2029) {
                line.append("\\u").append(HexFormat.of().toHexDigits(c));
            } else {
                line.append(c);
            }
        }
        return line.toString();
    }

    public static String count(long count, String noun) {
        return count + " "
                + (count == 1
                        ? noun
                        : noun.replaceFirst("y$(?<![aeou]y)", "ie").replaceFirst("(tch|ss)$", "$1e") + "s");
    }

    /** The cause of a failure in a few words. The JDK's file exceptions often carry only a path. */
    public static String reason(Throwable failure) {
        if (failure instanceof NoSuchFileException) {
            return "no such file or folder";
        }
        if (failure instanceof AccessDeniedException) {
            return "permission denied";
        }
        if (failure instanceof FileSystemException file && file.getReason() != null) {
            return file.getReason();
        }
        return oneLine(Objects.requireNonNullElse(failure.getMessage(), failure.toString()));
    }

    /** The likeliest of some source lines, or "". */
    public static String first(List<String> sites) {
        return sites.isEmpty() ? "" : sites.get(0);
    }

    /** Such as " at Train.java:41", or "". */
    public static String at(List<String> sites) {
        return sites.isEmpty() ? "" : " at " + oneLine(sites.get(0));
    }

    /** Such as "2.5 s". */
    public static String seconds(long micros) {
        return Math.round(micros / 1e5) / 10.0 + " s";
    }
}
