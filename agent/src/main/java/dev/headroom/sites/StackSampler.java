package dev.headroom.sites;

import static dev.headroom.support.Sizes.MIB;

import dev.headroom.probe.Framework;
import dev.headroom.trace.Allocations.Frame;
import dev.headroom.trace.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Walks the stack to the user's line. That is too costly for every array, so it is done in bursts, within a ration. */
public final class StackSampler {
    public static final int SIZE_CLASSES = 4 * Long.SIZE;

    private static final int MAX_KNOWN = 10_000;
    private static final int SET_UP_SAMPLES = 2000;
    private static final int SAMPLES_PER_SIZE = 16;
    private static final int DEEP_FRAMES = 24;

    /** DJL's method, the line that called it, and three callers. */
    static final int FRAMES = 5;

    /** The walks that bursts may make, which take about a third of a second, and what each interval adds to them. */
    private static final int RATION = 30_000;

    private static final int RATION_PER_INTERVAL = 2;

    private final Framework framework;
    private final Callers callers;

    /** By the JDK's frames, since our own are records, whose hashCode is generated on first use and slows the start. */
    private final Map<List<StackTraceElement>, Origin> known = new ConcurrentHashMap<>();

    private final Map<List<StackTraceElement>, Integer> orders = new ConcurrentHashMap<>();

    private final Set<Object> suspicious = ConcurrentHashMap.newKeySet();
    private final int[] sizesSeen = new int[SIZE_CLASSES];
    private int setUpSamples = SET_UP_SAMPLES;
    private volatile boolean sampling = true;
    private volatile boolean deep;
    private volatile boolean thorough;

    /** Threads race on it, which only blurs the ration. */
    private int walksLeft = RATION;

    public StackSampler(Framework framework) {
        this.framework = framework;
        callers = new Callers(framework);
    }

    public boolean isSampling() {
        return sampling;
    }

    /** Returns whether the rule has only now become suspicious. */
    public boolean suspect(Object rule, boolean suspects) {
        if (!suspects) {
            suspicious.remove(rule);
            return false;
        }
        sampling |= hasPlenty();
        return suspicious.add(rule);
    }

    /** Whole steps are sampled or not, so that a line is not missed for its place in the step. */
    public void stepEnded(Kind kind, boolean wanted) {
        // Every array reads this object, so a needless write would cost each core a cache miss.
        if (kind != Kind.TICK && setUpSamples > 0) {
            setUpSamples = 0;
        }
        boolean next = wanted || deep || thorough || setUpSamples > 0 || (!suspicious.isEmpty() && hasPlenty());
        if (next != sampling) {
            sampling = next;
        }
    }

    public void intervalEnded() {
        if (walksLeft < RATION) {
            walksLeft += RATION_PER_INTERVAL;
        }
    }

    /** Suspicion leaves half for the steps that are profiled. */
    private boolean hasPlenty() {
        return walksLeft > RATION / 2;
    }

    public void sampleThisStep() {
        sampling = true;
    }

    /** Whether a window of single allocations is open, which wants every stack whole. */
    public boolean isDeep() {
        return deep;
    }

    /** Whether every array gets its line, whatever that costs. */
    public boolean isThorough() {
        return thorough;
    }

    public void setThorough(boolean everyArray) {
        thorough = everyArray;
        sampling |= everyArray;
    }

    public void setDeep(boolean wholeStacks) {
        deep = wholeStacks;
        sampling |= wholeStacks;
    }

    /** Whether to sample a new thing of this size. The first few large ones of each size are those that get asked about. */
    public boolean wants(long bytes) {
        if (sampling) {
            setUpSamples = Math.max(0, setUpSamples - 1);
            return takeWalk();
        }
        if (bytes < MIB || sizesSeen[sizeClass(bytes)] >= SAMPLES_PER_SIZE) {
            return false;
        }
        sizesSeen[sizeClass(bytes)]++;
        return true;
    }

    /** Four classes for each power of two. */
    public static int sizeClass(long bytes) {
        int octave = Long.SIZE - 1 - Long.numberOfLeadingZeros(bytes | 4);
        return 4 * octave + (int) (bytes >>> (octave - 2) & 3);
    }

    public @Nullable Origin ifSampling() {
        return sampling ? ifAffordable() : null;
    }

    public @Nullable Origin ifAffordable() {
        return takeWalk() ? here() : null;
    }

    private boolean takeWalk() {
        return deep || thorough || (walksLeft > 0 && walksLeft-- > 0);
    }

    /** Null on a thread that runs none of the user's code. */
    public @Nullable Origin here() {
        Callers.Call call = callers.here(deep ? DEEP_FRAMES : FRAMES);
        if (call == null) {
            return null;
        }
        Origin origin = known.get(call.stack());
        return origin != null ? origin : learn(call);
    }

    /** Its own call, and the others that have been seen on its line. */
    public Set<String> callsBeside(Origin origin) {
        return Stream.concat(Stream.of(origin), known.values().stream())
                .filter(other -> other.line().equals(origin.line()))
                .map(Origin::call)
                .collect(Collectors.toSet());
    }

    /** The application's line in a stack trace, if it has one. */
    public List<String> lineIn(StackTraceElement[] stack) {
        return callers
                .applicationIn(stack)
                .map(frame ->
                        SourceLines.of(frame, Callers.classOf(frame)).get(0).toString())
                .stream()
                .toList();
    }

    /** The current thread's, if that is on the line. Else what all that were seen of the line have in common. */
    public List<String> stackOf(String line) {
        Origin current = here();
        return current != null && current.line().equals(line)
                ? current.callers()
                : known.values().stream()
                        .filter(origin -> origin.line().equals(line))
                        .map(Origin::callers)
                        .reduce(StackSampler::commonStart)
                        .orElse(List.of());
    }

    private static List<String> commonStart(List<String> one, List<String> other) {
        int differ = Arrays.mismatch(one.toArray(), other.toArray());
        return differ < 0 ? one : one.subList(0, differ);
    }

    private Origin learn(Callers.Call call) {
        List<StackTraceElement> stack = call.stack();
        List<Frame> frames = new ArrayList<>();
        int blamed = 0;
        for (int i = 0; i < stack.size(); i++) {
            blamed = i == call.blamed() ? frames.size() : blamed;
            frames.addAll(SourceLines.of(stack.get(i), call.classes().get(i)));
        }
        // A line keeps its rank, whoever calls it.
        List<StackTraceElement> ofLine = stack.subList(0, call.blamed() + 1);
        int next = orders.size();
        Origin origin = new Origin(
                frames.get(blamed).toString(),
                call.blamed() > 1 ? frames.get(1).toString() : "",
                framework.how(stack.get(0).getClassName(), stack.get(0).getMethodName()),
                next < MAX_KNOWN
                        ? Objects.requireNonNullElse(orders.putIfAbsent(ofLine, next), next)
                        : orders.getOrDefault(ofLine, next),
                frames);
        return known.size() < MAX_KNOWN ? Objects.requireNonNullElse(known.putIfAbsent(stack, origin), origin) : origin;
    }
}
