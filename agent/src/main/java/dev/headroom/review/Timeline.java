package dev.headroom.review;

import dev.headroom.support.Sizes;
import dev.headroom.support.Text;
import dev.headroom.trace.Census;
import dev.headroom.trace.Checkpoint;
import dev.headroom.trace.CheckpointEnd;
import dev.headroom.trace.DeviceMemory;
import dev.headroom.trace.Failure;
import dev.headroom.trace.HostMemory;
import dev.headroom.trace.Kind;
import dev.headroom.trace.Phase;
import dev.headroom.trace.Profile;
import dev.headroom.trace.Pulse;
import dev.headroom.trace.Step;
import dev.headroom.trace.TraceRecord;
import dev.headroom.trace.Usage;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The figures over the run, in a bounded number of points. Each point keeps the maxima of its steps, so no peak is
 * lost. A position counts steps of all kinds, so that validation has a width and thinning does not bend the axis.
 */
final class Timeline implements Consumer<TraceRecord> {
    private static final int MAX_POINTS = 2000;
    private static final int MAX_CENSUSES = 200;
    private static final int MAX_TRANSFERS = 200;

    private final long[] steps = new long[Kind.values().length];

    private final List<Owners> owners = new ArrayList<>();
    private final Deque<Transfer> transfers = new ArrayDeque<>();
    private final Map<String, Long> profiledAt = new HashMap<>();
    private String fullestHostMoment = "";
    private List<Point> points = new ArrayList<>();
    private long width = 1;
    private long ownerGap;
    private long interludes;
    private long moving;
    private long fullestCensus;
    private Census.@Nullable HostSplit fullestHost;

    /** {@code lasts} if it was taken between steps, and so holds until the next one. */
    record Owners(long position, boolean lasts, String moment, List<Census.Split> devices) {}

    /** A save or a load. */
    record Transfer(long position, String text) {}

    static final class Point {
        private final Map<String, Levels> devices = new HashMap<>();

        /** Stands in for the allocated bytes where no step ended. */
        private final Map<String, Long> latestPulse = new HashMap<>();

        long position;
        Name name = Name.NONE;
        long records;
        long validations;

        /** What a save or load cost, or "" if there was none. */
        String checkpoint = "";

        long rss;
        long heap;
        long limit;

        void absorb(Point later) {
            later.devices.forEach(this::see);
            latestPulse.putAll(later.latestPulse);
            position = later.position;
            name = later.name;
            records += later.records;
            validations += later.validations;
            checkpoint = later.checkpoint.isEmpty() ? checkpoint : later.checkpoint;
            rss = Math.max(rss, later.rss);
            heap = Math.max(heap, later.heap);
            limit = later.limit > 0 ? later.limit : limit;
        }

        Levels on(String device) {
            Levels levels = devices.getOrDefault(device, Levels.NONE);
            return levels.allocated >= 0
                    ? levels
                    : levels.max(new Levels(latestPulse.getOrDefault(device, -1L), -1, -1, -1, -1, -1));
        }

        private void see(String device, Levels levels) {
            devices.merge(device, levels, Levels::max);
        }

        private void see(DeviceMemory device) {
            see(
                    device.name(),
                    new Levels(
                            device.allocated(),
                            Math.max(device.peak(), device.allocated()),
                            device.reserved(),
                            device.stranded(),
                            device.capacity(),
                            device.capacity() - device.outside()));
        }

        private void see(Usage device) {
            see(
                    device.name(),
                    new Levels(
                            device.allocated(),
                            Math.max(device.peak(), device.allocated()),
                            device.reserved(),
                            -1,
                            -1,
                            -1));
        }
    }

    /** Such as "validation batch", 12, and the train step that it came after. A number of 0 stands for none. */
    record Name(String unit, long number, long afterStep) {
        static final Name NONE = new Name("start", 0, 0);

        String brief() {
            return number == 0 ? unit : unit + " " + number;
        }

        String full() {
            return afterStep == 0 ? brief() : brief() + ", after step " + afterStep;
        }
    }

    /** {@code available} is the capacity less what others hold. -1 stands for no reading. */
    record Levels(long allocated, long peak, long reserved, long stranded, long capacity, long available) {
        static final Levels NONE = new Levels(-1, -1, -1, -1, -1, -1);

        Levels max(Levels later) {
            return new Levels(
                    Math.max(allocated, later.allocated),
                    Math.max(peak, later.peak),
                    Math.max(reserved, later.reserved),
                    Math.max(stranded, later.stranded),
                    Math.max(capacity, later.capacity),
                    later.available >= 0 ? later.available : available);
        }
    }

    long position() {
        return Arrays.stream(steps).sum() + interludes;
    }

    @Override
    public void accept(TraceRecord record) {
        if (record instanceof Step step) {
            add(step);
        } else if (record instanceof Pulse pulse) {
            add(pulse);
        } else if (record instanceof Checkpoint checkpoint) {
            interludes++;
            Point point = pointAt(position(), checkpoint.host());
            point.name = interlude(checkpoint.call());
            moving = checkpoint.bytes();
            note(point, checkpoint.call(), " had not returned");
        } else if (record instanceof CheckpointEnd end) {
            Point point = pointAt(position(), end.host());
            transfers.removeIf(begun -> begun.position == position());
            note(point, end.call(), end.describeCost());
            point.rss = Math.max(point.rss, end.rssPeak());
            end.devices().forEach(point::see);
        } else if (record instanceof Failure failure) {
            Point point = pointAt(position() + 1, failure.host());
            point.name = interlude("the failure");
            failure.devices().forEach(point::see);
        } else if (record instanceof Census census) {
            add(census);
        } else if (record instanceof Profile profile && profiledAt.size() < MAX_CENSUSES) {
            profiledAt.put(profile.kind() + " " + profile.step(), position() + 1);
        }
    }

    /** A point may stand for many steps, so the text has the transfer's own. */
    private void note(Point point, String call, String outcome) {
        long trained = steps[Kind.TRAIN.ordinal()];
        point.checkpoint = call
                + (moving > 0 ? " of " + Sizes.format(moving) : "")
                + (trained > 0 ? " after step " + trained : "")
                + outcome;
        transfers.addLast(new Transfer(position(), point.checkpoint));
        if (transfers.size() > MAX_TRANSFERS) {
            transfers.removeFirst();
        }
    }

    private Name interlude(String what) {
        return new Name(what, 0, steps[Kind.TRAIN.ordinal()]);
    }

    private void add(Step step) {
        int kind = step.kind().ordinal();
        // A record also stands for the steps before it that were thinned away.
        long covered = Math.max(1, step.step() - steps[kind]);
        steps[kind] = Math.max(steps[kind], step.step());

        Point point = pointAt(position(), step.host());
        long trained = steps[Kind.TRAIN.ordinal()];
        point.name = switch (step.kind()) {
            case TRAIN -> new Name("step", step.step(), 0);
            case EVAL -> new Name(trained > 0 ? "validation batch" : "forward", step.step(), trained);
            case PREDICT -> new Name("request", step.step(), trained);
            case TICK -> interlude(Text.seconds(step.time()));
        };
        considerHost(
                step.host(),
                step.devices().isEmpty() || !step.devices().get(0).isCpu()
                        ? 0
                        : step.devices().get(0).allocated());
        point.records += covered;
        point.validations += step.kind() == Kind.EVAL && trained > 0 ? covered : 0;
        step.devices().forEach(point::see);
    }

    /** It belongs to the checkpoint that is running, or to the step that is yet to end. */
    private void add(Pulse pulse) {
        Point point = pointAt(position() + (pulse.phase().isCheckpoint() ? 0 : 1), pulse.host());
        point.name = point.name.equals(Name.NONE)
                ? interlude(pulse.phase() == Phase.NONE ? "outside steps" : "in " + pulse.phase())
                : point.name;
        considerHost(
                pulse.host(),
                pulse.devices().stream()
                        .filter(device -> device.name().equals(DeviceMemory.CPU))
                        .mapToLong(Usage::allocated)
                        .sum());
        for (Usage device : pulse.devices()) {
            point.see(device.name(), new Levels(-1, device.peak(), device.reserved(), -1, -1, -1));
            point.latestPulse.put(device.name(), device.allocated());
        }
    }

    /** A census also tells what is free in malloc, so it gives way only to a reading that is clearly fuller. */
    private void considerHost(HostMemory host, long onCpu) {
        if (host.rss() > fullestCensus + fullestCensus / 4 && (fullestHost == null || host.rss() > fullestHost.rss())) {
            fullestHost = Census.HostSplit.of(host, onCpu, 0);
            fullestHostMoment =
                    "as read at " + points.get(points.size() - 1).name.full();
        }
    }

    private Point pointAt(long position, HostMemory host) {
        if (points.isEmpty() || position / width > points.get(points.size() - 1).position / width) {
            while (points.size() >= MAX_POINTS) {
                halve();
            }
            points.add(new Point());
        }
        Point point = points.get(points.size() - 1);

        point.position = Math.max(point.position, position);
        point.rss = Math.max(point.rss, host.rss());
        point.heap = Math.max(point.heap, host.heap());
        point.limit = host.limit();
        return point;
    }

    private void halve() {
        width *= 2;
        List<Point> merged = new ArrayList<>();
        for (Point point : points) {
            if (!merged.isEmpty() && merged.get(merged.size() - 1).position / width == point.position / width) {
                merged.get(merged.size() - 1).absorb(point);
            } else {
                merged.add(point);
            }
        }
        points = merged;
    }

    /** A census inside a step counts what is gone by its end, so it says nothing of a point. */
    private void add(Census census) {
        long rss = census.host().rss();
        if (rss > fullestCensus && (fullestHost == null || rss + rss / 4 >= fullestHost.rss())) {
            fullestHost = census.host();
            fullestHostMoment = census.moment();
        }
        fullestCensus = Math.max(fullestCensus, rss);
        if (census.at() == Census.Moment.PEAK) {
            return;
        }
        if (owners.size() > 1
                && owners.get(owners.size() - 1).position - owners.get(owners.size() - 2).position <= ownerGap) {
            owners.remove(owners.size() - 1);
        }
        owners.add(new Owners(
                position() + (census.at() == Census.Moment.SUSPICION ? 0 : 1),
                census.at() == Census.Moment.BETWEEN,
                census.moment(),
                census.devices()));
        if (owners.size() > MAX_CENSUSES) {
            ownerGap = 2 * position() / MAX_CENSUSES;
            for (int i = owners.size() - 2; i > 0; i -= 2) {
                owners.remove(i);
            }
        }
    }

    List<Point> points() {
        return points;
    }

    /** The latest ones. */
    List<Transfer> transfers() {
        return List.copyOf(transfers);
    }

    /** 0 if it is unknown. */
    long positionOf(Kind kind, long profiledStep) {
        return profiledAt.getOrDefault(kind + " " + profiledStep, 0L);
    }

    String fullestHostMoment() {
        return fullestHostMoment;
    }

    List<Owners> owners() {
        return owners;
    }

    Optional<Census.HostSplit> fullestHost() {
        return Optional.ofNullable(fullestHost);
    }
}
