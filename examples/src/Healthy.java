import ai.djl.Model;
import ai.djl.ndarray.NDManager;
import ai.djl.training.Trainer;
import java.io.IOException;
import java.nio.file.Path;

/** Trains, validates and saves, with nothing to warn of. */
public final class Healthy {
    public static void main(String[] args) throws IOException {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            for (int epoch = 0; epoch < 4; epoch++) {
                Mlp.train(trainer, 50, 512);
                for (int i = 0; i < 10; i++) {
                    try (NDManager batch = trainer.getManager().newSubManager()) {
                        trainer.evaluate(Mlp.randomInput(batch, 1024));
                    }
                }
                model.save(Path.of("checkpoints"), "mlp");
            }
        }
    }
}
