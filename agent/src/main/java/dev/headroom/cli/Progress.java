package dev.headroom.cli;

import dev.headroom.support.Sizes;
import java.io.Console;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.util.concurrent.TimeUnit;

/** Shows how far a long read has come, on one line of a terminal that it clears again. */
final class Progress extends FilterInputStream {
    private static final long PERIOD = TimeUnit.MILLISECONDS.toNanos(500);

    private final long size;
    private final PrintWriter terminal;
    private long done;
    private long shownAt = System.nanoTime();
    private int width;

    Progress(InputStream in, long size, PrintWriter terminal) {
        super(in);
        this.size = size;
        this.terminal = terminal;
    }

    /** From Java 22 to 24 there is a console even without a terminal, and only a newer method tells. */
    @SuppressWarnings("SystemConsoleNull")
    static boolean isWanted() {
        Console console = System.console();
        try {
            return console != null
                    && (Boolean) Console.class.getMethod("isTerminal").invoke(console);
        } catch (ReflectiveOperationException olderJava) {
            return true;
        }
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        int count = super.read(bytes, offset, length);
        done += Math.max(0, count);
        if (System.nanoTime() - shownAt > PERIOD) {
            shownAt = System.nanoTime();
            show("reading: "
                    + (size > 0 ? Sizes.percent(done, size) + " of " + Sizes.format(size) : Sizes.format(done)));
        }
        return count;
    }

    private void show(String text) {
        terminal.print("\r" + " ".repeat(width) + "\r" + text);
        terminal.flush();
        width = text.length();
    }

    @Override
    public void close() throws IOException {
        if (width > 0) {
            show("");
        }
        super.close();
    }
}
