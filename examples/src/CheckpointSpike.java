import ai.djl.Model;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.Trainer;
import java.io.IOException;
import java.nio.file.Path;

/** For a GPU: each save leaves a copy of the whole model on the host. */
public final class CheckpointSpike {
    public static void main(String[] args) throws IOException {
        try (Model model = Model.newInstance("wide")) {
            model.setBlock(new SequentialBlock()
                    .add(Linear.builder().setUnits(4096).build())
                    .add(Linear.builder().setUnits(4096).build()));
            try (Trainer trainer = Mlp.newTrainer(model)) {
                for (int epoch = 0; epoch < 4; epoch++) {
                    Mlp.train(trainer, 10, 64);
                    // Fix: save inside try (NDScope scope = new NDScope()) { ... }.
                    model.save(Path.of("checkpoints"), "wide");
                }
            }
        }
    }
}
