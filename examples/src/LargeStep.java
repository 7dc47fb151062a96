import ai.djl.Model;
import ai.djl.training.Trainer;

/** For a GPU of 512 MiB: nothing leaks, but one step needs about twice the device. It finishes with cure=all. */
public final class LargeStep {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            Mlp.train(trainer, 3, 80_000);
            System.out.println("Trained");
        }
    }
}
