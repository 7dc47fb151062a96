package dev.headroom.instrument;

import static dev.headroom.instrument.Methods.constructors;
import static net.bytebuddy.matcher.ElementMatchers.isBridge;
import static net.bytebuddy.matcher.ElementMatchers.namedOneOf;
import static net.bytebuddy.matcher.ElementMatchers.not;
import static net.bytebuddy.matcher.ElementMatchers.takesArguments;

import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Where the agent listens. None of these methods has changed from DJL 0.28 to 0.40. */
final class HookPoints {
    private static final String ENGINE = "ai/djl/pytorch/engine/";
    private static final String TRAINING = "ai/djl/training/";

    static final String JNI = "ai/djl/pytorch/jni/JniUtils";
    static final String IVALUE = "ai/djl/pytorch/jni/IValue";
    static final String ARRAY = ENGINE + "PtNDArray";
    static final String ANY_ARRAY = "ai/djl/ndarray/NDArray";
    static final String MANAGER = ENGINE + "PtNDManager";
    static final String BASE_MANAGER = "ai/djl/ndarray/BaseNDManager";
    static final String LIST = "ai/djl/ndarray/NDList";
    static final String MODEL = "ai/djl/BaseModel";
    static final String BLOCK = "ai/djl/nn/AbstractBaseBlock";
    static final String PARAMETER = "ai/djl/nn/Parameter";
    static final String PREDICTOR = "ai/djl/inference/Predictor";
    static final String TRAINER = TRAINING + "Trainer";
    private static final String SCRIPT = ENGINE + "PtSymbolBlock";
    private static final String COLLECTOR = ENGINE + "PtGradientCollector";
    static final String STORE = TRAINING + "ParameterStore";
    private static final String OPTIMIZER = TRAINING + "optimizer/Optimizer";
    private static final String ENCODER_DECODER = "ai/djl/modality/nlp/EncoderDecoder";
    private static final String ITERABLE = TRAINING + "dataset/DataIterable";

    static final Methods OPEN = constructors(ARRAY).taking(1, long.class);
    static final Methods DELETE = exactly(JNI, "deleteNDArray", long.class);
    static final Methods REFILL = Methods.of(JNI, "set").and(takesArguments(2)).taking(1, ByteBuffer.class);
    static final Methods ENCODE_LIST =
            Methods.of(LIST, "encode").and(takesArguments(2)).taking(0, OutputStream.class);
    static final Methods OPEN_IVALUE = constructors(IVALUE).and(takesArguments(long.class));
    static final Methods FAIL = constructors("ai/djl/engine/EngineException").and(takesArguments(String.class));

    private static final Methods SUB_MANAGER =
            Methods.of(MANAGER, "newSubManager").taking(0, "ai/djl/Device").and(not(isBridge()));
    private static final String VIEWS =
            "broadcast|slice|index|indexAdv|getItem|reshape|permute|transpose|diagonal|split"
                    + "|squeeze|unsqueeze|flatten|real|detachGradient|getGradient";

    private static final List<HookPoint> ALL = List.of(
            at(OPEN, ArrayAdvice.Open.class, "arrays, and so their leaks"),
            at(DELETE, ArrayAdvice.Delete.class, "the closing of arrays"),
            // Every operation asks its first operand for the manager that the result goes to.
            at(exactly(ARRAY, "getManager"), ArrayAdvice.UseOperand.class, "what a result is computed from"),
            at(
                    ARRAY,
                    "setRequiresGradient",
                    ArrayAdvice.WantGradient.class,
                    "the gradients of arrays that are no parameters"),
            at(ARRAY, "setName", ArrayAdvice.Name.class, "which arrays cure=leaks would spare"),
            at(exactly(ARRAY, "detach"), ArrayAdvice.Detach.class, "detached arrays"),
            at(ARRAY, "attach", ArrayAdvice.Move.class, "arrays that change their manager"),
            at(ARRAY, "tempAttach", ArrayAdvice.Move.class, "arrays on loan to a manager"),
            at(ARRAY, "returnResource", ArrayAdvice.Move.class, "arrays that return from a loan"),
            at(ARRAY, "intern", ArrayAdvice.Move.class, "arrays that take another's tensor"),
            at(
                    new Methods(JNI, "(" + VIEWS + ")", namedOneOf(VIEWS.split("\\|"))),
                    ArrayAdvice.View.class,
                    "views, where figures are estimates"),
            at(
                    exactly("ai/djl/util/NativeResource", "getHandle"),
                    ArrayAdvice.Use.class,
                    "whether a forward's output is used"),
            at(REFILL, ArrayAdvice.Refill.class, "arrays that are refilled"),
            at(JNI, "createNdFromByteBuffer", ArrayAdvice.Wrap.class, "garbage in direct buffers"),
            at(OPEN_IVALUE, ArrayAdvice.OpenWrapper.class, "leaks of IValues"),
            at(exactly(IVALUE, "close"), ArrayAdvice.CloseWrapper.class, "the closing of IValues"),
            at(SUB_MANAGER, ArrayAdvice.OpenManager.class, "managers, and so their leaks"),
            at(exactly(BASE_MANAGER, "close"), ArrayAdvice.CloseManager.class, "the closing of managers"),
            at(constructors(ENGINE + "PtModel").taking(0, String.class), ModelAdvice.Open.class, "models' names"),
            at(MODEL, "setProperty", ModelAdvice.SetProperty.class, "the names that models are served under"),
            at(constructors(PARAMETER), ModelAdvice.SetParameter.class, "parameters that are built with an array"),
            at(PARAMETER, "initialize", ModelAdvice.SetParameter.class, "parameters as they are initialised"),
            at(PARAMETER, "setArray", ModelAdvice.SetParameter.class, "parameters that are given an array"),
            at(PARAMETER, "load", ModelAdvice.LoadParameter.class, "parameters that a load replaces"),
            at(STORE, "getValue", ModelAdvice.UseParameter.class, "parameters' copies on other devices"),
            at(forward(BLOCK), ModelAdvice.Forward.class, "forwards, and so validation"),
            at(forward(ENCODER_DECODER), ModelAdvice.Forward.class, "an EncoderDecoder's forward as one"),
            at(onIValues("forward", 1), ModelAdvice.RunScript.class, "forwards that take IValues"),
            at(onIValues("runMethod", 2), ModelAdvice.RunScript.class, "TorchScript's other methods"),
            at(PREDICTOR, "batchPredict", ModelAdvice.Predict.class, "requests"),
            at(MODEL, "save", ModelAdvice.Save.class, "Model.save"),
            at(BLOCK, "saveParameters", ModelAdvice.Save.class, "a block's save"),
            at(SCRIPT, "saveParameters", ModelAdvice.Save.class, "a TorchScript block's save"),
            at(ENCODE_LIST, ModelAdvice.Save.class, "NDList.encode"),
            at(LIST, "decodeSafetensors", ModelAdvice.Decode.class, "loads of safetensors"),
            at(MODEL, "readParameters", ModelAdvice.Load.class, "Model.load"),
            at(BLOCK, "loadParameters", ModelAdvice.Load.class, "a block's load"),
            at(SCRIPT, "loadParameters", ModelAdvice.Load.class, "a TorchScript block's load"),
            at(JNI, "loadModule", ModelAdvice.Load.class, "loads of TorchScript"),
            at(constructors(TRAINER), TrainingAdvice.OpenTrainer.class, "a trainer before its first step"),
            at(constructors(ITERABLE), TrainingAdvice.OpenIterator.class, "epochs"),
            at(exactly(ITERABLE, "next"), TrainingAdvice.TakeBatch.class, "batches that are never closed"),
            at(exactly(COLLECTOR, "<init>"), TrainingAdvice.OpenCollector.class, "gradient collectors"),
            at(exactly(COLLECTOR, "close"), TrainingAdvice.CloseCollector.class, "the closing of gradient collectors"),
            at(JNI, "backward", TrainingAdvice.Backward.class, "backward passes"),
            at(exactly(TRAINER, "step"), TrainingAdvice.Step.class, "a trainer's whole update"),
            at(exactly(STORE, "updateAllParameters"), TrainingAdvice.Step.class, "a ParameterStore's steps"),
            at(OPTIMIZER, "withDefaultState", TrainingAdvice.UseOptimizerState.class, "optimizer state"),
            at(MANAGER, "allocateDirect", EndingAdvice.Throw.class, "direct buffers that are refused"),
            at(FAIL, EndingAdvice.CreateException.class, "failed allocations that are caught"),
            at("java/lang/Thread", "dispatchUncaughtException", EndingAdvice.Uncaught.class, "a thread's death"),
            at(exactly("java/lang/Shutdown", "exit", int.class), EndingAdvice.Exit.class, "the exit status"),
            at(exactly("java/lang/Shutdown", "halt", int.class), EndingAdvice.Halt.class, "a halt"));

    /** These classes may inherit the method, so none is missed for lacking it. */
    private static final List<HookPoint> OF_OPTIMIZER = List.of(at(
            Methods.of("", "update")
                    .and(takesArguments(3))
                    .taking(0, String.class)
                    .taking(1, ANY_ARRAY)
                    .taking(2, ANY_ARRAY),
            TrainingAdvice.Update.class,
            ""));

    private static final List<HookPoint> OF_OWN_BLOCK = List.of(at(forward(""), ModelAdvice.Forward.class, ""));

    static final Map<String, List<HookPoint>> BY_TYPE =
            ALL.stream().collect(Collectors.groupingBy(point -> point.methods().type()));

    /** The classes that nearly every program loads. */
    static final List<String> LIKELY_TYPES =
            List.of(JNI, ARRAY, MANAGER, SCRIPT, ENGINE + "PtModel", IVALUE, MODEL, LIST, PARAMETER, STORE, COLLECTOR);

    private HookPoints() {}

    private static HookPoint at(String type, String method, Class<?> advice, String feature) {
        return at(Methods.of(type, method), advice, feature);
    }

    private static HookPoint at(Methods methods, Class<?> advice, String feature) {
        return new HookPoint(methods, advice, feature);
    }

    /** Without the compiler's bridge to it, through which a call would be heard twice. */
    static Methods exactly(String type, String method, Class<?>... arguments) {
        return Methods.of(type, method).and(takesArguments(arguments)).and(not(isBridge()));
    }

    static Methods forward(String type) {
        return Methods.of(type, "forward")
                .and(takesArguments(4))
                .taking(0, STORE)
                .taking(1, LIST)
                .taking(3, "ai/djl/util/PairList");
    }

    private static Methods onIValues(String method, int index) {
        return Methods.of(IVALUE + "Utils", method).taking(index, IVALUE + "[]");
    }

    /** Users write optimizers of their own, and may implement a block from scratch. Names have slashes. */
    static List<HookPoint> of(String type, @Nullable String superType, List<String> interfaces) {
        List<HookPoint> named = BY_TYPE.get(type);
        if (named != null) {
            return named;
        }
        if (superType != null && superType.startsWith(TRAINING + "optimizer/") && !superType.contains("$")) {
            return OF_OPTIMIZER;
        }
        return interfaces.contains("ai/djl/nn/Block") && !type.startsWith("ai/djl/nn/") ? OF_OWN_BLOCK : List.of();
    }
}
