import ai.djl.Model;
import ai.djl.training.Trainer;

/** For a GPU of 2 GiB: the first batch size only just fits, and the second does not. */
public final class OutOfMemory {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            // Fix: use smaller batches.
            Mlp.train(trainer, 5, 150_000);
            Mlp.train(trainer, 5, 300_000);
        }
    }
}
