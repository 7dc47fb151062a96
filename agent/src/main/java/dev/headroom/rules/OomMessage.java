package dev.headroom.rules;

import dev.headroom.support.Sizes;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The figures of an out-of-memory message, in any of its spellings. A figure that it does not give is {@link #UNKNOWN}.
 *
 * @param allowed the cap that a memory fraction sets
 */
public record OomMessage(
        Source source, int gpu, long request, long capacity, long allocated, long reserved, long free, long allowed) {
    public static final long UNKNOWN = -1;
    /** No message is longer, even with a log's prefixes among its words. */
    public static final int MAX_LENGTH = 2500;

    private static final String NUMBER = "(?<!\\d)(\\d{1,19}(?:\\.\\d{1,9})?(?:[kmgt]i?b|bytes))";
    private static final Pattern COLOUR = Pattern.compile("(?:\\e|\\\\u001[bB]|#033)\\[[0-9;?]{0,20}[a-zA-Z]");
    private static final Pattern SPACE = Pattern.compile("[\\s\\h]+|\\\\[rn]");
    private static final Pattern START = Pattern.compile(
            "cudaoutofmemory|cudaerror:outofmemory|cublas_status_alloc_failed|allocationondevice|defaultcpuallocator:(?:can.?tallocate|notenough)memory"
                    + "|javaheapspace|gcoverheadlimit|cannotreserve\\d|directbuffermemory");

    public enum Source {
        CUDA_ALLOCATOR,
        /** CUDA or one of its libraries, which tell no figures. */
        CUDA,
        CPU_ALLOCATOR,
        HEAP,
        DIRECT_BUFFERS
    }

    /** The form in which text is searched: terminals wrap lines anywhere, even inside a number, so it has no spaces. */
    public static String squeeze(String text) {
        return SPACE.matcher(withoutColour(text)).replaceAll("").toLowerCase(Locale.ROOT);
    }

    public static String withoutColour(String text) {
        return COLOUR.matcher(text).replaceAll("");
    }

    /** Where the next message starts in squeezed text, or -1. */
    public static int find(CharSequence squeezed, int from) {
        Matcher start = START.matcher(squeezed);
        return start.find(from) ? start.start() : -1;
    }

    /** The first message in the text. */
    public static Optional<OomMessage> parse(String text) {
        String squeezed = squeeze(text);
        int start = find(squeezed, 0);
        if (start < 0) {
            return Optional.empty();
        }
        int next = find(squeezed, start + 1);
        return Optional.of(
                read(squeezed.substring(start, Math.min(start + MAX_LENGTH, next < 0 ? squeezed.length() : next))));
    }

    private static OomMessage read(String text) {
        if (text.startsWith("defaultcpu")) {
            return withoutDevice(Source.CPU_ALLOCATOR, size(text, "triedtoallocate#"));
        }
        if (text.startsWith("javaheap") || text.startsWith("gcoverhead")) {
            return withoutDevice(Source.HEAP, UNKNOWN);
        }
        if (text.startsWith("cannotreserve") || text.startsWith("directbuffer")) {
            return withoutDevice(Source.DIRECT_BUFFERS, size(text, "cannotreserve#"));
        }
        if (text.startsWith("cudaerror") || text.startsWith("cublas")) {
            return withoutDevice(Source.CUDA, UNKNOWN);
        }
        long allocated = size(text, "#alreadyallocated", "#isallocatedbypytorch", "currentlyallocated:#");
        long unused = size(text, "#isreservedbypytorchbutunallocated", "#cached");
        long reserved = unused == UNKNOWN || allocated == UNKNOWN ? size(text, "#reservedintotal") : allocated + unused;
        Matcher gpu = Pattern.compile("(?:gpu|ondevice)(\\d{1,2})(?!\\d)").matcher(text);
        return new OomMessage(
                Source.CUDA_ALLOCATOR,
                gpu.find() ? Integer.parseInt(gpu.group(1)) : (int) UNKNOWN,
                size(text, "triedtoallocate#", "requested:#"),
                size(text, "#totalcapacity", "totalcapaci?tyof#", "devicelimit:#"),
                allocated,
                reserved,
                size(text, "#(?:is)?free", "free\\(accordingtocuda\\):#"),
                size(text, "#allowed"));
    }

    private static OomMessage withoutDevice(Source source, long request) {
        return new OomMessage(source, (int) UNKNOWN, request, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN);
    }

    /** The size at the # of the first spelling that occurs. */
    private static long size(String text, String... spellings) {
        for (String spelling : spellings) {
            Matcher field = Pattern.compile(spelling.replace("#", NUMBER)).matcher(text);
            if (field.find()) {
                try {
                    // Far beyond any real size, but sums of such figures cannot overflow.
                    return Math.min(Long.MAX_VALUE / 8, Sizes.parse(field.group(1)));
                } catch (IllegalArgumentException tooLarge) {
                    return Long.MAX_VALUE / 8;
                }
            }
        }
        return UNKNOWN;
    }
}
