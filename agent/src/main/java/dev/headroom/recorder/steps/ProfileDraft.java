package dev.headroom.recorder.steps;

import dev.headroom.ledger.Inventory;
import dev.headroom.ledger.Inventory.Storage;
import dev.headroom.probe.EventLog;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile.Part;
import dev.headroom.trace.Profile.Piece;
import dev.headroom.trace.Profile.Place;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/** Joins the allocator's events with what is known of the arrays before, during and after them. */
final class ProfileDraft {
    final Inventory before;

    private final int device;
    private final long allocatedBefore;
    private final long besidesGraphs;
    private final List<Mark> marks = new ArrayList<>();
    private final List<Place> places = new ArrayList<>();
    private final Map<String, Integer> placeIds = new HashMap<>();

    /** The events since the mark before were made here. One of them may have become the array at this address. */
    private static final class Mark {
        final Place place;
        final long address;
        final List<Long> shape;
        boolean spare;
        boolean output;

        /** The last of its allocations at that address. An operation's scratch memory may have been there before. */
        @Nullable
        Life array;

        Mark(Place place, long address, List<Long> shape) {
            this.place = place;
            this.address = address;
            this.shape = shape;
        }
    }

    private static final class Life {
        final EventLog.Event event;
        final int from;
        final @Nullable Mark mark;
        int to;

        Life(EventLog.Event event, int from, @Nullable Mark mark) {
            this.event = event;
            this.from = from;
            this.mark = mark;
        }

        boolean becameArray() {
            return mark != null && mark.array == this;
        }

        Place place() {
            return mark == null ? new Place(Phase.NONE, "", "") : mark.place;
        }
    }

    /** Of what is in no array, all beyond {@code besidesGraphs} is taken for earlier graphs. */
    ProfileDraft(int device, long allocatedBefore, long besidesGraphs, Inventory before) {
        this.besidesGraphs = besidesGraphs;
        this.device = device;
        this.allocatedBefore = allocatedBefore;
        this.before = before;
    }

    /** Returns the label for the events. */
    int mark(Place place, long address, List<Long> shape) {
        marks.add(new Mark(place, address, shape));
        return marks.size() - 1;
    }

    int marks() {
        return marks.size();
    }

    /** A forward whose first mark was {@code from} has returned. */
    void forwardEnded(int from, Set<Long> heldOnlyByArrays, Set<Long> outputs) {
        for (Mark mark : marks.subList(from, marks.size())) {
            mark.output = outputs.contains(mark.address);
            mark.spare = !mark.output && heldOnlyByArrays.contains(mark.address);
        }
    }

    List<Place> places() {
        return places;
    }

    /** If cuDNN has {@code searched}, what came and went in no array is left out, since it cannot be told from the search's. */
    List<Piece> pieces(List<EventLog.Event> events, Inventory after, boolean searched, LongPredicate isWorkspace) {
        List<Piece> pieces = new ArrayList<>();
        List<Life> lives = new ArrayList<>();
        Map<Long, Life> alive = new HashMap<>();
        long inNoArray = allocatedBefore;
        for (Storage storage : before.storages()) {
            inNoArray -= storage.bytes() * storage.count();
        }
        int moment = 0;
        for (EventLog.Event event : events) {
            if (event.device() != device) {
                continue;
            }
            moment++;
            Life ended = event.bytes() < 0 ? alive.remove(event.address()) : null;
            if (event.bytes() > 0) {
                Life life = new Life(event, moment, event.label() < 0 ? null : marks.get(event.label()));
                lives.add(life);
                alive.put(event.address(), life);
                if (life.mark != null && life.mark.address == event.address()) {
                    life.mark.array = life;
                }
            } else if (ended != null) {
                ended.to = moment;
            } else {
                Storage storage = before.remove(event.address());
                inNoArray += storage == null ? event.bytes() : 0;
                pieces.add(earlier(
                        storage == null ? new Storage(-event.bytes(), 1, Part.OTHER, "", List.of()) : storage, moment));
            }
        }
        addLasting(pieces);
        if (inNoArray > besidesGraphs) {
            pieces.add(earlier(new Storage(inNoArray - besidesGraphs, 1, Part.GRAPH, "", List.of()), 0));
        }
        if (Math.min(inNoArray, besidesGraphs) > 0) {
            pieces.add(earlier(new Storage(Math.min(inNoArray, besidesGraphs), 1, Part.OTHER, "", List.of()), 0));
        }
        for (Life life : lives) {
            Storage survivor = life.to == 0 ? after.find(life.event.address()) : null;
            if (life.to == 0 && survivor == null && isWorkspace.test(life.event.address())) {
                pieces.add(workspace(life));
            } else if (life.to == 0 || !searched || life.becameArray()) {
                pieces.add(made(life, survivor));
            }
        }
        return pieces;
    }

    /** A dataset may be a million arrays, so those of one line are one piece, of their mean size. */
    private void addLasting(List<Piece> pieces) {
        Map<Object, List<Storage>> alike = new LinkedHashMap<>();
        for (Storage storage : before.storages()) {
            Object key = storage.part() == Part.ARRAY
                    ? idOf(storage.place())
                    : List.of(
                            storage.part(),
                            storage.bytes(),
                            storage.shape(),
                            storage.place().block());
            alike.computeIfAbsent(key, none -> new ArrayList<>()).add(storage);
        }
        for (List<Storage> group : alike.values()) {
            long bytes = 0;
            long count = 0;
            for (Storage storage : group) {
                bytes += storage.bytes() * storage.count();
                count += storage.count();
            }
            Storage first = group.get(0);
            pieces.add(earlier(new Storage(bytes / count, count, first.part(), first.place(), first.shape()), 0));
        }
    }

    private Piece earlier(Storage storage, int to) {
        return new Piece(
                storage.bytes(),
                storage.count() - 1,
                0,
                to,
                storage.part(),
                idOf(storage.place()),
                storage.shape(),
                false,
                false);
    }

    private Piece workspace(Life life) {
        return new Piece(life.event.bytes(), 0, life.from, 0, Part.OTHER, idOf(life.place()), List.of(), false, false);
    }

    private Piece made(Life life, @Nullable Storage survivor) {
        Mark mark = life.mark;
        Place place = life.place();
        Part part = survivor != null && survivor.part() != Part.ARRAY
                ? survivor.part()
                : mark == null ? Part.CONCURRENT : place.block().isEmpty() ? Part.TEMPORARY : Part.ACTIVATION;
        if (mark == null || !life.becameArray()) {
            return new Piece(life.event.bytes(), 0, life.from, life.to, part, idOf(place), List.of(), false, false);
        }
        return new Piece(
                life.event.bytes(), 0, life.from, life.to, part, idOf(place), mark.shape, mark.spare, mark.output);
    }

    /** Not by the record's own hash code, which is generated on first use and slows the start. */
    private int idOf(Place place) {
        return placeIds.computeIfAbsent(
                place.purpose() + "\n" + place.phase() + "\n" + place.block() + "\n" + place.line() + "\n"
                        + place.layer(),
                key -> {
                    places.add(place);
                    return places.size() - 1;
                });
    }
}
