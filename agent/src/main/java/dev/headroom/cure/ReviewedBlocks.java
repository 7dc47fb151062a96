package dev.headroom.cure;

import dev.headroom.support.Reflect;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Knows the blocks whose forward runs only code of DJL's that keeps no array and shows none to the application. */
final class ReviewedBlocks {
    /** Read in each release that the cures know. Names are under {@code ai.djl}. */
    private static final Set<String> BLOCKS = Set.of(
            "nn.LambdaBlock",
            "nn.ParallelBlock",
            "nn.convolutional.Conv1d",
            "nn.convolutional.Conv2d",
            "nn.convolutional.Conv3d",
            "nn.convolutional.Conv1dTranspose",
            "nn.convolutional.Conv2dTranspose",
            "nn.core.Linear",
            "nn.core.LinearCollection",
            "nn.core.Multiplication",
            "nn.core.Prelu",
            "nn.core.SparseMax",
            "nn.norm.BatchNorm",
            "nn.norm.Dropout",
            "nn.norm.GhostBatchNorm",
            "nn.norm.LayerNorm",
            "nn.recurrent.GRU",
            "nn.recurrent.LSTM",
            "nn.recurrent.RNN",
            "nn.transformer.BertBlock",
            "nn.transformer.BertNextSentenceBlock",
            "nn.transformer.IdEmbedding",
            "nn.transformer.ScaledDotProductAttentionBlock",
            "nn.transformer.TransformerEncoderBlock",
            "modality.nlp.embedding.TrainableWordEmbedding");

    /** Whose static methods and lambdas are as harmless. */
    private static final Set<String> FUNCTIONS = Set.of(
            "nn.Activation",
            "nn.Blocks",
            "nn.LambdaBlock",
            "nn.pooling.Pool",
            "basicmodelzoo.cv.classification.GoogLeNet",
            "basicmodelzoo.cv.classification.MobileNetV2",
            "basicmodelzoo.cv.classification.ResNetV1",
            "basicmodelzoo.cv.classification.SqueezeNet");

    private static final StackWalker WALKER = StackWalker.getInstance(
            Set.of(StackWalker.Option.RETAIN_CLASS_REFERENCE, StackWalker.Option.SHOW_HIDDEN_FRAMES));

    /** What a block's own forward is, whatever its children's are. */
    enum Body {
        /** It hands each child's output to the next and needs it no further. */
        SEQUENCE,
        REVIEWED,
        /** It applies one of the application's lambdas, which may yet prove to be a reference to one of DJL's methods. */
        UNTRIED,
        UNKNOWN,
        /** It overrides {@code forward} itself, so that no hook tells when its code begins. */
        UNSEEN;

        boolean isReviewed() {
            return this == SEQUENCE || this == REVIEWED;
        }
    }

    private final Engine engine;
    private final Class<?> base;
    private final Class<?> sequence;
    private final Class<?> lambdaBlock;
    private final Class<?> parallel;
    private final Field children;
    private final Field values;
    private final Field returnIntermediate;
    private final Field lambda;
    private final Field function;
    private final ClassValue<Body> bodies = cached(this::bodyOfClass);
    private final ClassValue<AtomicReference<Body>> functions =
            cached(type -> new AtomicReference<>(bodyOfFunctionClass(type)));
    private final ClassValue<List<Field>> capturedFunctions = cached(type -> Stream.of(type.getDeclaredFields())
            .filter(field -> field.getType() == Function.class && field.trySetAccessible())
            .toList());

    ReviewedBlocks(Engine engine) {
        this.engine = engine;
        base = engine.type("nn.AbstractBaseBlock");
        sequence = engine.type("nn.SequentialBlock");
        lambdaBlock = engine.type("nn.LambdaBlock");
        parallel = engine.type("nn.ParallelBlock");
        children = Reflect.field(sequence, "children");
        values = Reflect.field(children.getType(), "values");
        returnIntermediate = Reflect.field(sequence, "returnIntermediate");
        lambda = Reflect.field(lambdaBlock, "lambda");
        function = Reflect.field(parallel, "function");
    }

    private static <T> ClassValue<T> cached(Function<Class<?>, T> compute) {
        return new ClassValue<>() {
            @Override
            protected T computeValue(Class<?> type) {
                return compute.apply(type);
            }
        };
    }

    /** Asked for each forward, since a block may be given other children. */
    Body bodyOf(Object block) {
        Body body = bodies.get(block.getClass());
        if (block.getClass() == lambdaBlock) {
            return bodyOfFunction(Reflect.read(lambda, block));
        } else if (block.getClass() == parallel) {
            return bodyOfFunction(Reflect.read(function, block)).isReviewed() && areChildrenSeen(block)
                    ? body
                    : Body.UNKNOWN;
        } else if (body == Body.SEQUENCE) {
            return !areChildrenSeen(block)
                    ? Body.UNKNOWN
                    : Boolean.TRUE.equals(Reflect.read(returnIntermediate, block)) ? Body.REVIEWED : body;
        }
        return body;
    }

    private boolean areChildrenSeen(Object block) {
        for (Object child : (List<?>) Objects.requireNonNull(Reflect.read(values, Reflect.read(children, block)))) {
            if (bodies.get(child.getClass()) == Body.UNSEEN) {
                return false;
            }
        }
        return true;
    }

    /** Applications often extend {@code SequentialBlock} only to fill it. */
    private Body bodyOfClass(Class<?> type) {
        try {
            if (!base.isAssignableFrom(type) || declares(type, base, "forward")) {
                return Body.UNSEEN;
            }
            if (sequence.isAssignableFrom(type) && !declares(type, sequence, "forwardInternal")) {
                return Body.SEQUENCE;
            }
            return isAmong(BLOCKS, type) ? Body.REVIEWED : Body.UNKNOWN;
        } catch (LinkageError signatureWithAMissingClass) {
            return Body.UNSEEN;
        }
    }

    private static boolean declares(Class<?> type, Class<?> below, String name) {
        return Stream.<Class<?>>iterate(type, each -> each != below, Class::getSuperclass)
                .flatMap(each -> Stream.concat(
                        Stream.of(each.getDeclaredMethods()),
                        Stream.of(each.getMethods())
                                .filter(Method::isDefault)
                                .filter(inherited ->
                                        !inherited.getDeclaringClass().getName().equals("ai.djl.nn.Block"))))
                .anyMatch(method -> method.getName().equals(name));
    }

    private boolean isAmong(Set<String> names, Class<?> type) {
        return type.getName().startsWith("ai.djl.")
                && names.contains(type.getName().substring("ai.djl.".length()))
                && engine.framework.isOwn(type);
    }

    private Body bodyOfFunction(@Nullable Object applied) {
        if (applied == null) {
            return Body.UNKNOWN;
        }
        Body body = Objects.requireNonNull(functions.get(applied.getClass()).get());
        for (Field captured : body.isReviewed() ? capturedFunctions.get(applied.getClass()) : List.<Field>of()) {
            body = body.isReviewed() ? bodyOfFunction(Reflect.read(captured, applied)) : body;
        }
        return body;
    }

    private Body bodyOfFunctionClass(Class<?> type) {
        return !type.isHidden() ? Body.UNKNOWN : isAmong(FUNCTIONS, type.getNestHost()) ? Body.REVIEWED : Body.UNTRIED;
    }

    /**
     * Inside a block that is {@code UNTRIED}. The class of {@code Activation::relu} is the application's, but like every
     * lambda's it makes just one call, which the stack shows.
     */
    void tryOut() {
        List<Class<?>> inBlock = WALKER.walk(frames -> frames.<Class<?>>map(StackWalker.StackFrame::getDeclaringClass)
                .takeWhile(type -> type != base)
                .toList());
        for (int i = 1; i < inBlock.size(); i++) {
            if (inBlock.get(i).isHidden()) {
                functions
                        .get(inBlock.get(i))
                        .compareAndSet(
                                Body.UNTRIED, isAmong(FUNCTIONS, inBlock.get(i - 1)) ? Body.REVIEWED : Body.UNKNOWN);
            }
        }
    }
}
