import ai.djl.Model;
import ai.djl.nn.Parameter;
import ai.djl.training.Trainer;

/** Each call of getGradient() makes a new array. They share one storage, so it is handles that pile up, not bytes. */
public final class HandleLeak {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            for (int step = 0; step < 50; step++) {
                Mlp.train(trainer, 1, 64);
                for (Parameter parameter : model.getBlock().getParameters().values()) {
                    // Fix: close the gradient too.
                    parameter.getArray().getGradient().norm().close();
                }
            }
        }
    }
}
