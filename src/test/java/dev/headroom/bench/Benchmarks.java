package dev.headroom.bench;

import dev.headroom.harness.Jvm;
import dev.headroom.programs.NoDjl;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/** Prints the figures of docs/performance.md. */
public final class Benchmarks {
    static final Path FOLDER = Jvm.ROOT.resolve("target/benchmark");
    static final int PAIRS = Integer.getInteger("pairs", 6);
    static final int FEWER_PAIRS = (PAIRS + 1) / 2;

    private static final String PARTS =
            "untidy,untidy10,train,untrimmed,predict,idle,gpu,others,cures,offload,peaks,largest,garbage,start,exit,memory,arrays,pause,walk,report";

    private Benchmarks() {}

    public static void main(String[] args) throws Exception {
        Files.createDirectories(FOLDER);
        for (String part : System.getProperty("parts", PARTS).split(",")) {
            switch (part) {
                case "untidy" -> UntidyCost.besideOthers(FEWER_PAIRS);
                case "untidy10" -> UntidyCost.atTenTimesTheSize();
                case "train" -> StepCost.ofAgent(PAIRS, "transformer 300", "tiny 30000");
                case "untrimmed" -> StepCost.withoutTrimming(PAIRS, "resnet 200");
                case "predict" -> StepCost.ofAgent(FEWER_PAIRS, "predict-resnet 20", "predict 200", "predict-tiny 600");
                case "idle" -> StepCost.ofIdleArrays(FEWER_PAIRS);
                case "pause" -> Pauses.longestSteps();
                case "quick" -> quick();
                case "gpu" -> StepCost.onNullGpu();
                case "others" -> StepCost.ofOtherTools(FEWER_PAIRS);
                case "cures" -> StepCost.ofCures();
                case "offload" -> LargeStepCost.times();
                case "peaks" -> LargeStepCost.peaks();
                case "largest" -> LargeStepCost.largestBatches();
                case "garbage" -> MemoryCost.garbage();
                case "start" -> ProcessCost.start(3 * PAIRS);
                case "exit" -> ProcessCost.exit();
                case "memory" -> MemoryCost.overALongRun();
                case "arrays" -> MemoryCost.ofOpenArrays();
                case "walk" -> Pauses.ofHeapWalks();
                case "report" -> ReportScale.run(FOLDER);
                default -> StepCost.ofAgent(PAIRS, workload(part));
            }
        }
    }

    /** Enough to see that an ordinary change has cost a few per cent. */
    private static void quick() throws Exception {
        UntidyCost.besideOthers(1);
        StepCost.ofAgent(3, "tiny 30000", "predict-tiny 300");
        StepCost.ofAgent(2, "transformer 200", "predict 150");
        StepCost.withoutTrimming(2, "resnet 100");
        StepCost.ofIdleArrays(2);
        StepCost.ofOtherTools(1);
        ProcessCost.start(8);
    }

    private static String workload(String part) {
        if (!part.matches("\\S+ \\d+")) {
            throw new IllegalArgumentException(
                    "'" + part + "' is neither one of quick," + PARTS + " nor a workload such as 'tiny 1000'");
        }
        return part;
    }

    static Jvm watched() {
        return Jvm.in(FOLDER).optimised();
    }

    static Jvm bare() {
        return watched().withoutAgent();
    }

    /** Any agent makes the JVM build its module graph anew, which takes time. */
    static Jvm withEmptyAgent() throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", NoDjl.class.getName());
        manifest.getMainAttributes().putValue("Can-Retransform-Classes", "true");
        Path jar = FOLDER.resolve("empty-agent.jar");
        new JarOutputStream(Files.newOutputStream(jar), manifest).close();
        return bare().flags("-javaagent:" + jar);
    }

    /** A heap that is still growing takes page faults, which would be charged to whichever JVM grows it later. */
    static Jvm withHeap(Jvm jvm, String size) {
        return jvm.flags("-Xms" + size, "-Xmx" + size, "-XX:+AlwaysPreTouch");
    }
}
