import ai.djl.Model;
import ai.djl.ndarray.NDManager;
import ai.djl.training.Trainer;

/** Validation with dropout still on. */
public final class TrainModeValidation {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            Mlp.train(trainer, 20, 512);
            for (int i = 0; i < 10; i++) {
                try (NDManager batch = trainer.getManager().newSubManager()) {
                    // Fix: call trainer.evaluate().
                    trainer.forward(Mlp.randomInput(batch, 512));
                }
            }
        }
    }
}
