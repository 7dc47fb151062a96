import ai.djl.Model;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.nn.norm.Dropout;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;

/** The model that the examples train. */
final class Mlp {
    static final int WIDTH = 256;

    private Mlp() {}

    static Model newModel() {
        SequentialBlock block = new SequentialBlock();
        for (int layer = 0; layer < 4; layer++) {
            block.add(Linear.builder().setUnits(WIDTH).build()).add(Activation::relu);
        }
        Model model = Model.newInstance("mlp");
        model.setBlock(block.add(Dropout.builder().build())
                .add(Linear.builder().setUnits(1).build()));
        return model;
    }

    static Trainer newTrainer(Model model) {
        Trainer trainer = model.newTrainer(new DefaultTrainingConfig(Loss.l1Loss()));
        trainer.initialize(new Shape(1, WIDTH));
        return trainer;
    }

    static NDList randomInput(NDManager manager, int rows) {
        return new NDList(manager.randomNormal(new Shape(rows, WIDTH)));
    }

    static void step(Trainer trainer, NDList input) {
        try (GradientCollector collector = trainer.newGradientCollector()) {
            collector.backward(trainer.forward(input).head().square().mean());
        }
        trainer.step();
    }

    static void train(Trainer trainer, int steps, int rows) {
        for (int i = 0; i < steps; i++) {
            try (NDManager batch = trainer.getManager().newSubManager()) {
                step(trainer, randomInput(batch, rows));
            }
        }
    }
}
