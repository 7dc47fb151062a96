package dev.headroom.rules.failure;

import static dev.headroom.rules.failure.OomMessage.UNKNOWN;
import static dev.headroom.support.Sizes.GIB;
import static dev.headroom.support.Sizes.format;
import static dev.headroom.trace.DeviceMemory.LARGE_SEGMENT;

import java.util.stream.Stream;

/** Why an allocation failed, as far as the figures of its message tell. */
public record Diagnosis(String cause, String reason, String fix) {
    static final String WORKING_SET = "working-set";
    static final String FRAGMENTATION = "fragmentation";
    static final String UNKNOWN_CAUSE = "unknown";
    static final String SMALLER = "use a smaller batch or a smaller model";

    static final String OUTSIDE = "outside-pytorch";

    /** A CUDA context and its libraries take up to about this, and that is nobody's fault. */
    private static final long LARGEST_CONTEXT = 3 * GIB / 2;

    /** {@code defragment} is the fix for fragmentation, which depends on what is set. */
    public static Diagnosis of(OomMessage message, String defragment) {
        if (!message.source().hasFigures()) {
            return message.source().diagnosis;
        }
        long request = message.request();
        boolean hasFraction = message.allowed() != UNKNOWN
                && (message.capacity() == UNKNOWN || message.allowed() < message.capacity());
        long limit = hasFraction ? message.allowed() : message.capacity();
        if (request != UNKNOWN && limit != UNKNOWN && request + Math.max(0, message.allocated()) > limit) {
            return workingSet(
                    message,
                    limit,
                    hasFraction
                            ? "that PyTorch is allowed"
                            : message.source() == Source.APPLE_GPU
                                    ? "that Apple's GPU (MPS) is allowed"
                                    : "that the device has");
        }
        if (Stream.of(message.capacity(), message.allocated(), message.reserved(), message.free())
                .anyMatch(figure -> figure == UNKNOWN)) {
            return ofFewFigures(message);
        }
        return request == UNKNOWN
                ? ofUnknownRequest(message)
                : ofAllFigures(
                        message,
                        limit,
                        message.source() == Source.MALLOC_ASYNC ? FragmentationFix.IN_CODE : defragment);
    }

    private static Diagnosis ofFewFigures(OomMessage message) {
        Diagnosis lacking = message.source().diagnosis;
        if (message.source() == Source.NVML_REFUSED) {
            return unknown(
                    "PyTorch ran out of GPU memory, and NVML refused it the figures for its message, as it does under MIG",
                    lacking.fix);
        }
        if (message.source() == Source.MALLOC_ASYNC
                && Stream.of(message.capacity(), message.allocated(), message.free())
                        .allMatch(figure -> figure != UNKNOWN)) {
            return unknown(
                    format(message.capacity() - message.allocated() - message.free()) + " of the "
                            + format(message.capacity())
                            + " is neither allocated nor free, and cudaMallocAsync's message does not say whether its own pool or another process holds that",
                    Source.Words.GPU_IS_FULL);
        }
        return lacking;
    }

    /** The allocator has given back all that it could, so the request was for more than is free. */
    private static Diagnosis ofUnknownRequest(OomMessage message) {
        long lost = message.capacity() - message.allocated() - message.free();
        return lost > message.capacity() / 10
                ? unknown(
                        "the size of the request is unknown; " + format(message.allocated()) + " of "
                                + format(message.capacity()) + " is allocated, and " + format(lost)
                                + " is reserved but unusable, or not PyTorch's",
                        SMALLER)
                : new Diagnosis(
                        WORKING_SET,
                        format(message.allocated()) + " of " + format(message.capacity())
                                + " is allocated, and the request, whose size is unknown, did not fit in the rest",
                        SMALLER);
    }

    private static Diagnosis ofAllFigures(OomMessage message, long limit, String defragment) {
        long request = message.request();
        long cached = message.reserved() - message.allocated();
        long free = Math.min(message.free(), Math.max(0, limit - message.reserved()));
        long outside = message.capacity() - message.reserved() - message.free();
        // Messages round to three digits.
        if (free >= request + LARGE_SEGMENT || cached < 0 || outside < -message.capacity() / 50) {
            return unknown(
                    "by the message's figures the request should have fitted, or they contradict each other; another process may have let go in between",
                    Source.Words.GPU_IS_FULL);
        }
        boolean crowded = outside > Math.min(message.capacity() / 4, Math.max(2 * GIB, message.capacity() / 10));
        if (cached + free >= request && cached > message.reserved() / 10 && !(crowded && outside > cached)) {
            return new Diagnosis(
                    FRAGMENTATION,
                    format(cached) + " is reserved but unallocated and " + format(free)
                            + " is free, yet no one piece holds " + format(request),
                    defragment);
        }
        long own = message.process() == UNKNOWN ? UNKNOWN : Math.max(0, message.process() - message.reserved());
        boolean isContext = own > outside / 2 && own <= LARGEST_CONTEXT;
        if (crowded && outside + free >= request && !isContext) {
            return ofOutside(message, outside, own);
        }
        if (message.allocated() + request > (message.reserved() + free) / 10 * 9) {
            return workingSet(message, message.reserved() + free, "that PyTorch can get");
        }
        return unknown("no one of the tensors, the cache and other processes accounts for the failure", SMALLER);
    }

    /** {@code own} is the part of {@code outside} that this process holds. */
    private static Diagnosis ofOutside(OomMessage message, long outside, long own) {
        String reason = format(outside) + " of the " + format(message.capacity())
                + " is not PyTorch's, and with it the " + format(message.request()) + " would fit; ";
        String noFragments = "only " + format(message.reserved() - message.allocated())
                + " is reserved but unallocated, so any hint about fragmentation misleads";
        if (own > outside / 2) {
            return new Diagnosis(
                    OUTSIDE,
                    reason + "this process itself holds " + format(own) + " of that, and " + noFragments,
                    "find the other library in this JVM that uses the GPU, such as ONNX Runtime or TensorFlow, and limit its memory or close its models");
        }
        return own == UNKNOWN && outside <= LARGEST_CONTEXT
                ? new Diagnosis(
                        OUTSIDE,
                        reason + "that may be other processes, or only this one's CUDA context; " + noFragments,
                        Source.Words.GPU_IS_FULL)
                : new Diagnosis(
                        OUTSIDE,
                        reason + noFragments,
                        "stop the other processes on this GPU (nvidia-smi lists them), or choose another GPU");
    }

    private static Diagnosis workingSet(OomMessage message, long limit, String whose) {
        long allocated = Math.max(0, message.allocated());
        return new Diagnosis(
                WORKING_SET,
                format(message.request()) + " requested and " + format(allocated) + " allocated make "
                        + format(message.request() + allocated)
                        + (message.request() + allocated <= limit && message.reserved() > allocated
                                ? ", or " + format(message.request() + message.reserved()) + " with the "
                                        + format(message.reserved() - allocated) + " that is reserved but unusable"
                                : "")
                        + ", against the " + format(limit) + " " + whose,
                SMALLER);
    }

    private static Diagnosis unknown(String reason, String fix) {
        return new Diagnosis(UNKNOWN_CAUSE, reason, fix);
    }
}
