package dev.headroom.instrument;

import static dev.headroom.instrument.HookPoints.ANY_ARRAY;
import static dev.headroom.instrument.HookPoints.ARRAY;
import static dev.headroom.instrument.HookPoints.BASE_MANAGER;
import static dev.headroom.instrument.HookPoints.BLOCK;
import static dev.headroom.instrument.HookPoints.DELETE;
import static dev.headroom.instrument.HookPoints.ENCODE_LIST;
import static dev.headroom.instrument.HookPoints.FAIL;
import static dev.headroom.instrument.HookPoints.IVALUE;
import static dev.headroom.instrument.HookPoints.JNI;
import static dev.headroom.instrument.HookPoints.MANAGER;
import static dev.headroom.instrument.HookPoints.MODEL;
import static dev.headroom.instrument.HookPoints.OPEN;
import static dev.headroom.instrument.HookPoints.OPEN_IVALUE;
import static dev.headroom.instrument.HookPoints.PARAMETER;
import static dev.headroom.instrument.HookPoints.PREDICTOR;
import static dev.headroom.instrument.HookPoints.REFILL;
import static dev.headroom.instrument.HookPoints.TRAINER;
import static dev.headroom.instrument.HookPoints.exactly;
import static dev.headroom.instrument.Methods.constructors;
import static net.bytebuddy.matcher.ElementMatchers.anyOf;
import static net.bytebuddy.matcher.ElementMatchers.isBridge;
import static net.bytebuddy.matcher.ElementMatchers.nameEndsWith;
import static net.bytebuddy.matcher.ElementMatchers.nameStartsWith;
import static net.bytebuddy.matcher.ElementMatchers.not;
import static net.bytebuddy.matcher.ElementMatchers.returns;
import static net.bytebuddy.matcher.ElementMatchers.takesArgument;
import static net.bytebuddy.matcher.ElementMatchers.takesArguments;

import dev.headroom.trace.Cure;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * All that one cure changes in DJL's classes.
 *
 * @param fenced the classes that get {@link Fences}
 */
record CurePoints(List<HookPoint> advice, List<CallEdit> edits, List<String> fenced) {
    private static final String SERIALIZER = "ai/djl/ndarray/NDSerializer";
    private static final String OPTIMIZERS = "ai/djl/training/optimizer/";
    private static final Methods CREATE =
            Methods.of(MANAGER, "create").taking(0, Buffer.class).and(not(isBridge()));
    private static final Methods COPY_OUT = new Methods(ANY_ARRAY, "to*Array", nameStartsWith("to"))
            .and(nameEndsWith("Array"))
            .and(takesArguments(0))
            .and(returns(
                    anyOf(double[].class, float[].class, int[].class, long[].class, byte[].class, boolean[].class)));

    static CurePoints of(Cure cure) {
        return switch (cure) {
            case CHECKPOINTS -> checkpoints();
            case BUFFERS -> buffers();
            case FRAGMENTATION -> new CurePoints(List.of(), List.of(), List.of());
            case LEAKS -> leaks();
            case ACTIVATIONS -> activations();
            case OFFLOAD -> offload();
            case VALIDATION ->
                new CurePoints(
                        List.of(
                                at(HookPoints.forward(BLOCK), CureAdvice.Forward.class),
                                at(JNI, "backward", CureAdvice.Backward.class)),
                        List.of(),
                        List.of());
        };
    }

    private static CurePoints checkpoints() {
        return new CurePoints(
                List.of(
                        at(MODEL, "save", CureAdvice.SaveModel.class),
                        at("ai/djl/util/Utils", "getCurrentEpoch", CureAdvice.FindLatest.class),
                        at(ENCODE_LIST, CureAdvice.EncodeList.class),
                        at(
                                Methods.of(SERIALIZER, "encode").taking(1, OutputStream.class),
                                CureAdvice.EncodeArray.class),
                        at(Methods.of(SERIALIZER, "decode").taking(1, InputStream.class), CureAdvice.DecodeArray.class),
                        at(JNI, "writeModule", CureAdvice.WriteScript.class),
                        at(JNI, "loadModuleHandle", CureAdvice.ReadScript.class)),
                List.of(
                        new CallEdit(Methods.of(MODEL, "save"), "newOutputStream", CallEdit.Kind.CHECKPOINT_STREAM),
                        new CallEdit(Methods.of(PARAMETER, "save"), "encode", CallEdit.Kind.STREAMED),
                        new CallEdit(ENCODE_LIST, "toByteArray", CallEdit.Kind.STREAMED),
                        new CallEdit(Methods.of(SERIALIZER, "encodeAsNumpy"), "toByteArray", CallEdit.Kind.STREAMED)),
                List.of());
    }

    private static CurePoints buffers() {
        return new CurePoints(
                List.of(
                        at(OPEN.taking(2, ByteBuffer.class), CureAdvice.OpenOnBuffer.class),
                        at(JNI, "createNdFromByteBuffer", CureAdvice.Wrap.class),
                        at(REFILL, CureAdvice.Refill.class),
                        at(Methods.of(JNI, "getByteBuffer").taking(1, boolean.class), CureAdvice.Lend.class),
                        at(DELETE, CureAdvice.Delete.class),
                        at(CREATE, CureAdvice.Create.class),
                        at(MANAGER, "allocateDirect", CureAdvice.AllocateDirect.class),
                        at("java/nio/ByteBuffer", "allocateDirect", CureAdvice.AllocateAnyDirect.class),
                        at(COPY_OUT, CureAdvice.CopyOut.class)),
                List.of(
                        ownBuffer(CREATE),
                        ownBuffer(exactly(ARRAY, "set", Buffer.class)),
                        ownBuffer(Methods.of("ai/djl/ndarray/NDManager", "create")
                                .and(takesArgument(0, nameEndsWith("[][]")))),
                        ownBuffer(new Methods(SERIALIZER, "decode*", nameStartsWith("decode"))),
                        ownBuffer(Methods.of(
                                "ai/djl/modality/cv/BufferedImageFactory$BufferedImageWrapper", "toNDArray"))),
                List.of());
    }

    private static CurePoints leaks() {
        return new CurePoints(
                List.of(
                        at(OPEN, CureAdvice.Open.class),
                        at(exactly(ARRAY, "detach"), CureAdvice.LeaveWithoutManager.class),
                        at(ARRAY, "setName", CureAdvice.Name.class),
                        at(OPEN_IVALUE, CureAdvice.LeaveWithoutManager.class),
                        at(FAIL, CureAdvice.Fail.class),
                        at(REFILL, CureAdvice.HoldSweeps.class),
                        at(BASE_MANAGER, "getManagedArrays", CureAdvice.ListArrays.class),
                        at(JNI, "getGradient", CureAdvice.HoldSweeps.class),
                        at(constructors(MODEL), CureAdvice.OpenOwner.class),
                        at(constructors(TRAINER), CureAdvice.OpenOwner.class),
                        at(constructors(PREDICTOR), CureAdvice.OpenOwner.class)),
                List.of(),
                List.of(IVALUE, IVALUE + "Utils"));
    }

    private static CurePoints activations() {
        return new CurePoints(
                List.of(
                        at(HookPoints.forward(BLOCK), LargeStepAdvice.Forward.class),
                        at(HookPoints.STORE, "getValue", LargeStepAdvice.UseParameter.class),
                        // An array on a direct buffer keeps the memory that its views and the graph read.
                        at(OPEN.and(takesArguments(2)), LargeStepAdvice.Make.class)),
                List.of(
                        new CallEdit(HookPoints.forward(BLOCK), "forwardInternal", CallEdit.Kind.BODY),
                        new CallEdit(
                                Methods.of(CallEdit.SEQUENCE, "forwardInternal"), "add", CallEdit.Kind.IF_RETURNED)),
                List.of());
    }

    private static CurePoints offload() {
        return new CurePoints(
                List.of(
                        at(OPTIMIZERS + "Adam", "update", LargeStepAdvice.Update.class),
                        at(OPTIMIZERS + "AdamW", "update", LargeStepAdvice.Update.class),
                        at(OPTIMIZERS + "Sgd", "update", LargeStepAdvice.Update.class),
                        at("ai/djl/training/LocalParameterServer", "update", LargeStepAdvice.Update.class),
                        at(OPTIMIZERS + "Optimizer", "withDefaultState", LargeStepAdvice.FindState.class),
                        at(exactly("ai/djl/util/NativeResource", "getHandle"), LargeStepAdvice.Use.class),
                        at(DELETE, LargeStepAdvice.Delete.class)),
                List.of(),
                List.of());
    }

    private static HookPoint at(String type, String method, Class<?> advice) {
        return at(Methods.of(type, method), advice);
    }

    private static HookPoint at(Methods methods, Class<?> advice) {
        return new HookPoint(methods, advice, "");
    }

    private static CallEdit ownBuffer(Methods methods) {
        return new CallEdit(methods, "allocateDirect", CallEdit.Kind.OWN_BUFFER);
    }

    Set<String> types() {
        Set<String> types = new TreeSet<>(fenced);
        advice.forEach(point -> types.add(point.methods().type()));
        edits.forEach(edit -> types.add(edit.methods().type()));
        return types;
    }

    /** The exception names the first method or call that the class lacks. */
    byte[] apply(@Nullable ClassLoader loader, String name, byte[] original) throws NoSuchMethodException {
        Decorator type = new Decorator(loader, name, fenced.contains(name) ? Fences.install(original) : original);
        for (CallEdit edit : edits) {
            if (edit.methods().type().equals(name) && !edit.apply(type)) {
                throw new NoSuchMethodException("call of " + edit.callee() + " in " + name.replace('/', '.'));
            }
        }
        List<HookPoint> missing = type.advise(advice.stream()
                .filter(point -> point.methods().type().equals(name))
                .toList());
        if (!missing.isEmpty()) {
            throw new NoSuchMethodException(missing.get(0).methods().name());
        }
        return type.bytes();
    }
}
