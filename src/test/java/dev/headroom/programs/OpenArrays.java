package dev.headroom.programs;

import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import java.io.IOException;
import java.lang.management.ManagementFactory;

/** Keeps arrays open, and says what the process then takes and when it ends: {@code OpenArrays ARRAYS}. */
public final class OpenArrays {
    private OpenArrays() {}

    public static void main(String[] args) throws IOException {
        Tiny.setUp();
        try (NDManager manager = NDManager.newBaseManager()) {
            int arrays = Integer.parseInt(args[0]);
            for (int i = 0; i < arrays; i++) {
                manager.ones(new Shape(1));
            }
            System.gc();
            System.out.printf(
                    "RESULT heap_bytes=%d rss_bytes=%d%n",
                    ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed(), HostHog.residentBytes());
        }
        System.out.println("RESULT ended_ms=" + System.currentTimeMillis());
    }
}
