package dev.headroom.programs;

import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.translate.NoopTranslator;
import dev.headroom.junit.CheckMemory;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** A user's tests, some of which should fail. They run in parallel, and each prints its result. */
@CheckMemory
public final class Checked {
    private static NDManager shared;
    private NDManager own;

    @AutoClose
    private NDManager field;

    public static void main(String[] args) {
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(
                                        DiscoverySelectors.selectClass(Checked.class),
                                        DiscoverySelectors.selectClass(Unchecked.class))
                                .configurationParameter("junit.jupiter.execution.parallel.enabled", "true")
                                .configurationParameter("junit.jupiter.execution.parallel.mode.default", "concurrent")
                                .build(),
                        new TestExecutionListener() {
                            @Override
                            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                                if (test.isTest() || result.getThrowable().isPresent()) {
                                    System.out.println("RESULT " + test.getDisplayName() + " "
                                            + result.getThrowable()
                                                    .map(fault ->
                                                            fault.getMessage().replace('\n', ' '))
                                                    .orElse("passed"));
                                }
                            }
                        });
    }

    @BeforeAll
    static void loadFixture() {
        Tiny.setUp();
        shared = NDManager.newBaseManager();
        shared.ones(Net.mebibytes(32));
    }

    @BeforeEach
    void open() {
        own = shared.newSubManager();
        field = shared.newSubManager();
        shared.ones(Net.mebibytes(1));
    }

    @AfterEach
    void close() {
        own.close();
    }

    @Test
    @CheckMemory(maxPeak = "9MiB")
    void tidy() throws InterruptedException {
        own.ones(Net.mebibytes(4)).add(1);
        Thread.sleep(300);
    }

    @Test
    void autoClosedField() {
        field.ones(Net.mebibytes(2));
    }

    static Stream<NDManager> managers() {
        return Stream.of(shared.newSubManager());
    }

    @ParameterizedTest(name = "autoClosedArgument")
    @MethodSource("managers")
    void autoClosedArgument(NDManager argument) {
        argument.ones(Net.mebibytes(2));
    }

    @ParameterizedTest(name = "openArgument", autoCloseArguments = false)
    @MethodSource("managers")
    void openArgument(NDManager argument) {
        argument.ones(Net.mebibytes(2)); // CULPRIT openArgument
    }

    @Test
    void trains() {
        try (Net net = new Net(64, 2)) {
            net.train(10, 8);
        }
    }

    @Test
    void untidy() {
        shared.ones(Net.mebibytes(2)); // CULPRIT untidy
    }

    @Test
    @CheckMemory(allowOpenArrays = true)
    void untidyByLeave() {
        shared.ones(Net.mebibytes(2));
    }

    @Test
    @CheckMemory(maxPeak = "9MiB")
    void greedy() {
        own.ones(Net.mebibytes(16)).close(); // CULPRIT greedy
        own.ones(Net.mebibytes(1));
    }

    @Test
    void warned() {
        Leaks.unclosedManagers();
    }

    @Test
    void leaksWithEachRequest() throws Exception {
        serveTwenty(null);
    }

    @Test
    void keepsEachAnswer() throws Exception {
        serveTwenty(new ArrayList<>());
    }

    private static void serveTwenty(List<NDList> kept) throws Exception {
        try (Model model = Model.newInstance("served")) {
            model.setBlock(Net.mlp(16, 1));
            model.getBlock().initialize(model.getNDManager(), DataType.FLOAT32, new Shape(1, 16));
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                for (int request = 0; request < 20; request++) {
                    NDList input =
                            new NDList(model.getNDManager().ones(new Shape(4, 16))); // CULPRIT leaksWithEachRequest
                    try (NDManager own = model.getNDManager().newSubManager()) {
                        predictor.predict(new NDList(own.ones(new Shape(4, 16)).add(input.head())));
                    }
                    if (kept != null) {
                        kept.add(input);
                    }
                }
            }
        }
        Reference.reachabilityFence(kept);
    }

    @Test
    @CheckMemory(ignore = "leak")
    void warnedButKnown() {
        Leaks.inputOnModelManager();
    }

    @Test
    @CheckMemory(maxPeak = "lots")
    void mistyped() {
        own.ones(Net.mebibytes(1));
    }

    @Test
    void failing() {
        shared.ones(Net.mebibytes(2));
        throw new IllegalStateException("its own fault");
    }

    static final class Unchecked {
        @Test
        void neighbour() throws InterruptedException {
            NDManager manager = NDManager.newBaseManager();
            for (int i = 0; i < 10; i++) {
                manager.ones(Net.mebibytes(1));
                Thread.sleep(50);
            }
        }
    }
}
