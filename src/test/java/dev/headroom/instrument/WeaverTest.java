package dev.headroom.instrument;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.nn.Block;
import ai.djl.training.ParameterStore;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.util.PairList;
import dev.headroom.trace.Cure;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.jar.asm.Type;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WeaverTest {
    /** The weaver leaves the classes of its own loader alone. */
    private static final ClassLoader APPLICATION = new ClassLoader(WeaverTest.class.getClassLoader()) {};

    private final List<String> losses = new ArrayList<>();
    private final Weaver weaver = new Weaver(EnumSet.allOf(Cure.class), losses::add);

    static class OwnOptimizer extends Optimizer {
        OwnOptimizer() {
            super(null);
        }

        @Override
        public void update(String id, NDArray weight, NDArray gradient) {}
    }

    abstract static class OwnBlock implements Block {
        @Override
        public NDList forward(ParameterStore store, NDList inputs, boolean training, PairList<String, Object> more) {
            return inputs;
        }
    }

    private static byte[] original(String type) throws IOException {
        try (InputStream in = APPLICATION.getResourceAsStream(type + ".class")) {
            return in.readAllBytes();
        }
    }

    private void weaveAll(UnaryOperator<String> change) throws IOException {
        Set<String> types = new TreeSet<>(weaver.curedTypes());
        types.addAll(HookPoints.BY_TYPE.keySet());
        for (String type : types) {
            byte[] bytes = change.apply(new String(original(type), ISO_8859_1)).getBytes(ISO_8859_1);
            weaver.transform(type.startsWith("java/") ? null : APPLICATION, type, null, null, bytes);
        }
    }

    private void weaveAllWithout(String name) throws IOException {
        weaveAll(bytes -> bytes.replace(name, name.toUpperCase(Locale.ROOT)));
    }

    /** What the methods of that name call in the bridges, in the order of their code. */
    private List<String> hooksIn(ClassLoader loader, String type, String method) throws IOException {
        List<String> calls = new ArrayList<>();
        MethodVisitor listener = new MethodVisitor(Opcodes.ASM9) {
            @Override
            public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean isInterface) {
                if (owner.endsWith("Bridge") && !name.equals("suppress")) {
                    calls.add(name);
                }
            }
        };
        byte[] woven = weaver.transform(loader, type, null, null, original(type));
        ClassFiles.rewrite(woven, 0, (access, name, descriptor, code) -> name.equals(method) ? listener : code);
        return calls;
    }

    @ParameterizedTest
    @CsvSource({"61", "120"})
    void findsEveryHookInClassFilesOfVersion(int version) throws IOException {
        weaveAll(bytes -> bytes.substring(0, 7) + (char) version + bytes.substring(8));

        assertThat(losses).isEmpty();
        assertThat(weaver.unwovenCures()).isEmpty();
        weaver.checkThatDeletionsAreSeen();
    }

    @ParameterizedTest
    @CsvSource({"getManagedArrays, LEAKS", "newOutputStream, CHECKPOINTS", "getByteBuffer, BUFFERS"})
    void namesTheCureThatLacksAHook(String method, Cure cure) throws IOException {
        weaveAllWithout(method);

        assertThat(weaver.unwovenCures()).containsOnlyKeys(cure);
        assertThat(weaver.unwovenCures().get(cure)).contains(method);
        assertThat(losses).isEmpty();
    }

    @Test
    void aClassThatCannotBeReadTurnsItsCuresOff() throws IOException {
        weaveAll(bytes -> bytes.contains("getCurrentEpoch") && bytes.contains("Utils.java") ? "damaged" : bytes);

        assertThat(weaver.unwovenCures()).containsOnlyKeys(Cure.CHECKPOINTS);
    }

    @Test
    void saysWhatIsLostWithAMissingHook() throws IOException {
        weaveAllWithout("batchPredict");

        assertThat(losses)
                .containsExactly(
                        "this version of DJL has no Predictor.batchPredict to hook, so the agent does not see requests");
    }

    @Test
    void saysWhatIsLostWithAClassThatCannotBeWoven() throws IOException {
        weaveAllWithout("gradModel");

        assertThat(losses)
                .containsExactly(
                        "PtGradientCollector.<init> could not be woven, so the agent does not see gradient collectors",
                        "PtGradientCollector.close could not be woven, so the agent does not see the closing of gradient collectors");
    }

    @Test
    void refusesToStartWithoutTheHookOnDeletions() throws IOException {
        weaveAllWithout("deleteNDArray");

        assertThatThrownBy(weaver::checkThatDeletionsAreSeen).hasMessageContaining("no JniUtils.deleteNDArray(long)");
    }

    @Test
    void theCuresAreInsideTheHooks() throws IOException {
        assertThat(hooksIn(APPLICATION, HookPoints.JNI, "deleteNDArray"))
                .containsExactly("onArrayClosing", "deleting", "onStorageMayHaveDied", "arrayClosed");
    }

    @Test
    void aCallThroughABridgeMethodIsHeardOnce() throws IOException {
        assertThat(hooksIn(APPLICATION, HookPoints.ARRAY, "getManager")).containsExactly("onOperandUsed");
        assertThat(hooksIn(APPLICATION, HookPoints.MANAGER, "newSubManager")).containsExactly("managerOpened");
    }

    @Test
    void hooksOptimizersAndBlocksOfALoaderThatShowsNoClassFiles() throws IOException {
        ClassLoader inMemory = new ClassLoader(null) {};

        assertThat(hooksIn(inMemory, Type.getInternalName(OwnOptimizer.class), "update"))
                .containsExactly("updateStarted", "updateEnded");
        assertThat(hooksIn(inMemory, Type.getInternalName(OwnBlock.class), "forward"))
                .containsExactly("onForwardStarted", "onForwardEnded");
    }

    @Test
    void leavesOtherClassesAlone() throws IOException {
        assertThat(weaver.transform(APPLICATION, "ai/djl/Device", null, null, original("ai/djl/Device")))
                .isNull();
    }
}
