package dev.headroom.recorder;

import dev.headroom.support.Text;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Enters the arrays and managers that were open before a live attach. */
public final class Adoption {
    private long arrays;

    private Adoption() {}

    /** Returns what to tell the user about what is seen and what is not. */
    public static String run(Recorder recorder, Framework framework) {
        Adoption adoption = new Adoption();
        Tensors tensors = recorder.tensors;
        Set<Integer> devices = new HashSet<>();
        Deque<Object> waiting = new ArrayDeque<>(List.of(framework.rootManager()));
        while (!waiting.isEmpty()) {
            framework.forEachResource(
                    waiting.remove(),
                    manager -> {
                        tensors.managers.adopted();
                        waiting.add(manager);
                    },
                    array -> tensors.with(array, tensor -> {
                        devices.add(tensor.device);
                        adoption.arrays++;
                    }));
        }
        devices.forEach(recorder.meter::use);
        recorder.meter.forgetPeaks();
        return "attached to a running JVM. Of the CPU tensors made before now, those behind its "
                + Text.count(adoption.arrays, "open array")
                + " are counted, and optimizer state once it is used; their gradients, detached arrays, graphs and TorchScript's buffers are not seen";
    }
}
