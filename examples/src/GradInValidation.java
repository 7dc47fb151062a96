import ai.djl.Model;
import ai.djl.ndarray.NDManager;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;

/** Validation inside a collector: each four-byte score keeps its batch's whole graph alive. */
public final class GradInValidation {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            Mlp.train(trainer, 20, 512);
            // Fix: open no collector here.
            try (GradientCollector collector = trainer.newGradientCollector();
                    NDManager scores = trainer.getManager().newSubManager()) {
                for (int i = 0; i < 30; i++) {
                    try (NDManager batch = trainer.getManager().newSubManager()) {
                        trainer.evaluate(Mlp.randomInput(batch, 2048))
                                .head()
                                .mean()
                                .attach(scores);
                    }
                }
            }
        }
    }
}
