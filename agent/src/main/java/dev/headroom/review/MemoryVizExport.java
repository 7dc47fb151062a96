package dev.headroom.review;

import static dev.headroom.support.Sizes.KIB;

import dev.headroom.support.Text;
import dev.headroom.trace.Allocations;
import dev.headroom.trace.Allocations.Allocation;
import dev.headroom.trace.TraceRecord;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.TreeMap;
import net.razorvine.pickle.Opcodes;
import net.razorvine.pickle.Pickler;

/** The pickle that PyTorch's memory viewer opens, of the window that was asked for, or else of the last. */
public final class MemoryVizExport implements Export {
    /** Twice what the agent writes in one window. */
    private static final int MAX_EVENTS = 800_000;

    private final OutputStream out;
    private final Map<String, List<Event>> byDevice = new TreeMap<>(Comparator.comparing(MemoryVizExport::cudaIndex));
    private final Map<List<Allocations.Frame>, List<Object>> stacks = new HashMap<>();
    private long window = -1;
    private int events;

    private record Event(Allocation allocation, List<Object> frames) {
        long start() {
            return allocation.address();
        }

        long end() {
            return allocation.address() + allocation.bytes();
        }
    }

    /** The viewer passes each batch of a list as the arguments of one call, and a long one would overflow its stack. */
    private record Batched(List<Object> items) {
        private static final int BATCH = 1000;

        void pickle(OutputStream stream, Pickler pickler) throws IOException {
            stream.write(Opcodes.EMPTY_LIST);
            for (int from = 0; from < items.size(); from += BATCH) {
                stream.write(Opcodes.MARK);
                for (Object item : items.subList(from, Math.min(items.size(), from + BATCH))) {
                    pickler.save(item);
                }
                stream.write(Opcodes.APPENDS);
            }
        }
    }

    public MemoryVizExport(OutputStream out) {
        this.out = out;
    }

    /** The viewer knows only numbered devices, so the CPU comes after the last GPU. */
    private static int cudaIndex(String device) {
        return device.matches("cuda:\\d{1,2}")
                ? Integer.parseInt(device.substring("cuda:".length()))
                : Integer.MAX_VALUE;
    }

    @Override
    public void write(TraceRecord record) {
        if (!(record instanceof Allocations part) || (window == 0 && part.window() != 0)) {
            return;
        }
        if (part.window() != window) {
            window = part.window();
            byDevice.clear();
            events = 0;
        }
        for (Allocation allocation : part.events()) {
            boolean hasStack = allocation.stack() >= 0
                    && allocation.stack() < part.stacks().size();
            if (events++ < MAX_EVENTS) {
                byDevice.computeIfAbsent(allocation.device(), key -> new ArrayList<>())
                        .add(new Event(
                                allocation,
                                stacks.computeIfAbsent(
                                        hasStack ? part.stacks().get(allocation.stack()) : List.of(),
                                        MemoryVizExport::frames)));
            }
        }
    }

    private static List<Object> frames(List<Allocations.Frame> stack) {
        return stack.stream()
                .<Object>map(frame -> dict("filename", frame.file(), "line", frame.line(), "name", frame.method()))
                .toList();
    }

    @Override
    public Optional<String> finish() throws IOException {
        if (byDevice.isEmpty()) {
            throw new IOException(
                    "the trace has no single allocations; record some with the agent's option allocations=FIRST-LAST");
        }
        List<Object> traces = new ArrayList<>();
        List<Object> segments = new ArrayList<>();
        StringJoiner numbering = new StringJoiner(", ", "in the viewer, ", "");
        byDevice.forEach((device, all) -> {
            while (cudaIndex(device) != Integer.MAX_VALUE && traces.size() < cudaIndex(device)) {
                traces.add(List.of());
            }
            numbering.add("device " + traces.size() + " is " + Text.oneLine(device));
            NavigableMap<Long, Event> live = new TreeMap<>();
            List<Object> trace = replay(all, live);
            segments.addAll(segments(traces.size(), all, live));
            traces.add(new Batched(trace));
        });
        Pickler.registerCustomPickler(
                Batched.class, (list, stream, pickler) -> ((Batched) list).pickle(stream, pickler));
        new Pickler(true, false).dump(dict("segments", new Batched(segments), "device_traces", traces), out);
        return Optional.of(numbering.toString());
    }

    /** Leaves out frees of blocks from before the window that no array referred to. */
    private static List<Object> replay(List<Event> all, NavigableMap<Long, Event> live) {
        List<Object> trace = new ArrayList<>();
        for (Event event : all) {
            long time = event.allocation.time();
            // A block that overlaps a new one was freed, whether that was seen or not.
            for (Map.Entry<Long, Event> old = live.lowerEntry(event.end());
                    old != null && old.getValue().end() > event.start();
                    old = live.lowerEntry(event.end())) {
                live.remove(old.getKey());
                trace.add(action("free_requested", old.getValue(), time));
                trace.add(action("free_completed", old.getValue(), time));
            }
            if (!event.allocation.free() && event.end() > event.start()) {
                live.put(event.start(), event);
                trace.add(action("alloc", event, time));
            }
        }
        return trace;
    }

    private static Object action(String action, Event block, long time) {
        return dict(
                "action",
                action,
                "addr",
                block.start(),
                "size",
                block.allocation.bytes(),
                "stream",
                0,
                "time_us",
                time,
                "frames",
                block.frames);
    }

    /** The trace has no segments, and the viewer needs one around every address: these are the ranges that were used. */
    private static List<Object> segments(int device, List<Event> all, NavigableMap<Long, Event> live) {
        NavigableMap<Long, Long> ranges = new TreeMap<>();
        all.stream()
                .filter(event -> !event.allocation.free())
                .sorted(Comparator.comparingLong(Event::start))
                .forEach(event -> {
                    Map.Entry<Long, Long> last = ranges.lastEntry();
                    ranges.merge(
                            last != null && event.start() <= last.getValue() + 4 * KIB ? last.getKey() : event.start(),
                            event.end(),
                            Math::max);
                });
        List<Object> segments = new ArrayList<>();
        ranges.forEach((start, end) -> {
            Collection<Event> inside = live.subMap(start, end).values();
            long allocated =
                    inside.stream().mapToLong(event -> event.allocation.bytes()).sum();
            segments.add(dict(
                    "device",
                    device,
                    "address",
                    start,
                    "total_size",
                    end - start,
                    "allocated_size",
                    allocated,
                    "active_size",
                    allocated,
                    "stream",
                    0,
                    "segment_type",
                    "large",
                    "blocks",
                    tile(start, end, inside)));
        });
        return segments;
    }

    private static List<Object> tile(long start, long end, Collection<Event> live) {
        List<Object> blocks = new ArrayList<>();
        long at = start;
        for (Event event : live) {
            if (event.start() > at) {
                blocks.add(block(at, event.start(), "inactive", List.of()));
            }
            blocks.add(block(event.start(), event.end(), "active_allocated", event.frames));
            at = event.end();
        }
        if (end > at) {
            blocks.add(block(at, end, "inactive", List.of()));
        }
        return blocks;
    }

    private static Object block(long start, long end, String state, List<Object> frames) {
        return dict(
                "address", start, "size", end - start, "requested_size", end - start, "state", state, "frames", frames);
    }

    private static Map<Object, Object> dict(Object... keysAndValues) {
        Map<Object, Object> dict = new LinkedHashMap<>();
        for (int i = 0; i < keysAndValues.length; i += 2) {
            dict.put(keysAndValues[i], keysAndValues[i + 1]);
        }
        return dict;
    }
}
