import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.Trainer;

/** Results inherit their operand's manager, so one input on the model's manager keeps every activation. */
public final class Leak {
    public static void main(String[] args) {
        try (Model model = Mlp.newModel();
                Trainer trainer = Mlp.newTrainer(model)) {
            for (int step = 0; step < 150; step++) {
                // Fix: create it on a sub-manager that closes with the step.
                NDArray input = model.getNDManager().randomNormal(new Shape(512, Mlp.WIDTH));
                Mlp.step(trainer, new NDList(input));
            }
        }
    }
}
