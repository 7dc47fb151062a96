package dev.headroom.rules;

import static dev.headroom.rules.OomMessage.UNKNOWN;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.format;

import dev.headroom.trace.Run;
import java.util.stream.Stream;

/** Why an allocation failed, as far as the figures of its message tell. */
public record Diagnosis(String cause, String reason, String fix) {
    private static final String SMALLER = "use a smaller batch or a smaller model";

    public static Diagnosis of(OomMessage message, Run run) {
        return switch (message.source()) {
            case CUDA_ALLOCATOR -> ofDevice(message, run);
            case CUDA ->
                unknown(
                        "CUDA itself, not PyTorch's allocator, found no memory, and gave no figures",
                        "check with nvidia-smi whether other processes fill the GPU");
            case CPU_ALLOCATOR ->
                unknown(
                        "the host refused " + request(message) + ", and the message does not say what else was in use",
                        "check the tensor's shape, and the host's free memory");
            case HEAP ->
                unknown("the Java heap is full, which is not where tensors live", "raise -Xmx, or look at a heap dump");
            case DIRECT_BUFFERS ->
                unknown(
                        "the JVM's limit on direct buffers refused " + request(message),
                        "close the arrays that were made from Java data, or raise -XX:MaxDirectMemorySize");
        };
    }

    private static String request(OomMessage message) {
        return message.request() == UNKNOWN ? "a request" : format(message.request());
    }

    private static Diagnosis ofDevice(OomMessage message, Run run) {
        long request = message.request();
        long allocated = message.allocated();
        long limit = message.allowed() == UNKNOWN ? message.capacity() : message.allowed();
        if (request != UNKNOWN && limit != UNKNOWN && request + Math.max(0, allocated) > limit) {
            return workingSet(
                    message, limit, message.allowed() == UNKNOWN ? "that the device has" : "that PyTorch is allowed");
        }
        if (Stream.of(request, message.capacity(), allocated, message.reserved(), message.free())
                .anyMatch(figure -> figure == UNKNOWN)) {
            return unknown(
                    "the message lacks some of the request, capacity, allocated, reserved and free bytes",
                    "run with the agent, which reads them from the allocator");
        }
        long cached = message.reserved() - allocated;
        long free = Math.min(message.free(), Math.max(0, limit - message.reserved()));
        long outside = message.capacity() - message.reserved() - message.free();
        // Messages round to three digits.
        if (free >= request || cached < 0 || outside < -message.capacity() / 50) {
            return unknown(
                    "by the message's figures the request should have fitted, or they contradict each other; another process may have let go in between",
                    "run with the agent, which follows the device over time");
        }
        // A CUDA context and its libraries take up to a gigabyte or so, and that is nobody's fault.
        boolean crowded = outside > Math.min(message.capacity() / 4, Math.max(2 * GIB, message.capacity() / 10));
        boolean wouldFit = cached + free >= request;
        if (wouldFit && cached > message.reserved() / 10 && !(crowded && outside > cached)) {
            return new Diagnosis(
                    "fragmentation",
                    format(cached) + " is reserved but unallocated and " + format(free)
                            + " is free, yet no one piece holds " + format(request),
                    Fragmentation.fix(run));
        }
        if (crowded && outside + free >= request) {
            return new Diagnosis(
                    "outside-pytorch",
                    format(outside) + " of the " + format(message.capacity()) + " is not PyTorch's, and with it the "
                            + format(request) + " would fit; only " + format(cached)
                            + " is reserved but unallocated, so any hint about fragmentation misleads",
                    "stop the other processes on this GPU (nvidia-smi lists them), or choose another GPU");
        }
        if (allocated + request > (message.reserved() + free) / 10 * 9) {
            return workingSet(message, message.reserved() + free, "that PyTorch can get");
        }
        return unknown("no one of the tensors, the cache and other processes accounts for the failure", SMALLER);
    }

    private static Diagnosis workingSet(OomMessage message, long limit, String whose) {
        long allocated = Math.max(0, message.allocated());
        return new Diagnosis(
                "working-set",
                format(message.request()) + " requested and " + format(allocated) + " allocated make "
                        + format(message.request() + allocated) + ", against the " + format(limit) + " " + whose,
                SMALLER);
    }

    private static Diagnosis unknown(String reason, String fix) {
        return new Diagnosis("unknown", reason, fix);
    }
}
