import ai.djl.Model;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Trains one model on each of two executors. The second partition's input goes on the wrong manager, and leaks. */
public final class TrainOnSpark {
    public static void main(String[] args) {
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("headroom"))) {
            spark.parallelize(List.of(0, 1), 2).foreach(partition -> train(partition == 1));
        }
    }

    private static void train(boolean leaks) {
        try (Model model = Model.newInstance("shard")) {
            model.setBlock(Linear.builder().setUnits(256).build());
            try (Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()))) {
                trainer.initialize(new Shape(1, 256));
                for (int step = 0; step < 60; step++) {
                    try (NDManager batch = trainer.getManager().newSubManager();
                            GradientCollector collector = trainer.newGradientCollector()) {
                        NDManager owner = leaks ? model.getNDManager() : batch;
                        NDList input = new NDList(owner.randomNormal(new Shape(1024, 256)));
                        collector.backward(
                                trainer.forward(input).head().square().mean());
                    }
                    trainer.step();
                }
            }
        }
    }
}
