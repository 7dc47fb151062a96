package dev.headroom.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;

/** The lines of a text as it really comes: gzipped or not, in UTF-8 or UTF-16, with any line ending. */
public final class Lines {
    /** In characters. A longer line comes in pieces of this size. */
    public static final int MAX_LENGTH = 4 << 20;

    private final Reader reader;
    private char[] buffer = new char[1 << 16];
    private int start;
    private int end;
    private int next;
    private int filled;
    private long number;
    private boolean afterReturn;
    private boolean terminated = true;
    private boolean exhausted;
    private boolean cutOff;

    public Lines(InputStream source) throws IOException {
        BufferedInputStream in = new BufferedInputStream(source, 1 << 16);
        if (firstTwoBytes(in) == 0x1f8b) {
            in = new BufferedInputStream(new ForgivingGzip(in), 1 << 16);
        }
        reader = new InputStreamReader(in, charsetOf(firstTwoBytes(in)));
    }

    private static int firstTwoBytes(BufferedInputStream in) throws IOException {
        in.mark(2);
        int bytes = in.read() << 8 | in.read();
        in.reset();
        return bytes;
    }

    private static Charset charsetOf(int firstTwoBytes) {
        if (firstTwoBytes == 0xfffe || (firstTwoBytes > 0 && (firstTwoBytes & 0xff) == 0)) {
            return StandardCharsets.UTF_16LE;
        }
        return firstTwoBytes == 0xfeff || firstTwoBytes >> 8 == 0 ? StandardCharsets.UTF_16BE : UTF_8;
    }

    /** Moves to the next line, or returns false at the end. */
    public boolean advance() throws IOException {
        number += terminated ? 1 : 0;
        while ((next < filled || fill(next)) && (buffer[next] == 0xfeff || (afterReturn && buffer[next] == '\n'))) {
            afterReturn = false;
            next++;
        }
        start = next;
        terminated = false;
        while (!terminated && next - start < MAX_LENGTH && (next < filled || fill(start))) {
            int at = next;
            while (at < filled && buffer[at] != '\n' && buffer[at] != '\r') {
                at++;
            }
            terminated = at < filled;
            next = at;
        }
        end = next;
        afterReturn = terminated && buffer[next++] == '\r';
        return terminated || end > start;
    }

    private boolean fill(int keepFrom) throws IOException {
        if (exhausted) {
            return false;
        }
        System.arraycopy(buffer, keepFrom, buffer, 0, filled - keepFrom);
        filled -= keepFrom;
        next -= keepFrom;
        start = 0;
        if (filled == buffer.length) {
            buffer = Arrays.copyOf(buffer, 2 * filled);
        }
        int count = reader.read(buffer, filled, buffer.length - filled);
        exhausted = count < 0;
        filled += Math.max(0, count);
        return !exhausted;
    }

    public String text() {
        return new String(buffer, start, end - start);
    }

    JsonParser parser() throws IOException {
        return Json.FACTORY.createParser(buffer, start, end - start);
    }

    long number() {
        return number;
    }

    boolean isTooLong() {
        return !terminated && end - start >= MAX_LENGTH;
    }

    boolean isBlank() {
        int at = start;
        while (at < end && Character.isWhitespace(buffer[at])) {
            at++;
        }
        return at == end;
    }

    boolean isTerminated() {
        return terminated;
    }

    /** Whether the compressed data stopped short, or was damaged. */
    boolean wasCutOff() {
        return cutOff;
    }

    /** Keeps what a broken gzip stream gave up to its break. */
    private final class ForgivingGzip extends GZIPInputStream {
        ForgivingGzip(InputStream source) throws IOException {
            super(source, 1 << 16);
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            try {
                return cutOff ? -1 : super.read(bytes, offset, length);
            } catch (EOFException | ZipException e) {
                cutOff = true;
                return -1;
            }
        }
    }
}
