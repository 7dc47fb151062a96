package dev.headroom.bench;

import dev.headroom.harness.Child;
import dev.headroom.harness.Jvm;
import dev.headroom.programs.Bench;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;

/** A JVM that runs {@link Bench} only while it has the turn. */
final class Player implements AutoCloseable {
    static final int ENDED = Integer.MAX_VALUE;

    private static final int START_MILLIS = 120_000;

    final Jvm jvm;
    final Child child;
    int stepsDone;

    private final Socket socket;

    /** Returns once the JVM waits before its first step. */
    Player(Jvm jvm, String workload) throws IOException {
        this.jvm = jvm;
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            server.setSoTimeout(START_MILLIS);
            child = jvm.flags("-Dturn.port=" + server.getLocalPort())
                    .start(Bench.class, (Object[]) workload.split(" "));
            socket = server.accept();
        }
        awaitYield();
    }

    void play() throws IOException {
        socket.getOutputStream().write(0);
        awaitYield();
    }

    private void awaitYield() throws IOException {
        byte[] answer = socket.getInputStream().readNBytes(Integer.BYTES);
        stepsDone = answer.length == 0 ? ENDED : ByteBuffer.wrap(answer).getInt();
    }

    @Override
    public void close() throws IOException {
        child.close();
        socket.close();
        Files.deleteIfExists(jvm.trace());
    }
}
