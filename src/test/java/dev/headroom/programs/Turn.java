package dev.headroom.programs;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;

/**
 * Lets two JVMs run by turns, so that both see the same drift of the machine. {@code -Dturn.port} names the benchmark
 * that hands out the turns; without it the program never waits.
 */
final class Turn {
    private static final long NANOS = 100_000_000;

    private final Socket benchmark;
    private long start;

    Turn() throws IOException {
        Integer port = Integer.getInteger("turn.port");
        benchmark = port == null ? null : new Socket(InetAddress.getLoopbackAddress(), port);
    }

    /** Between two steps. The JVM that is behind gets the next turn, so both end together. */
    void yieldIfOver(int stepsDone) throws IOException {
        if (benchmark != null && (stepsDone == 0 || System.nanoTime() - start > NANOS)) {
            benchmark
                    .getOutputStream()
                    .write(ByteBuffer.allocate(Integer.BYTES).putInt(stepsDone).array());
            benchmark.getInputStream().read();
            start = System.nanoTime();
        }
    }

    void end() throws IOException {
        if (benchmark != null) {
            benchmark.close();
        }
    }
}
