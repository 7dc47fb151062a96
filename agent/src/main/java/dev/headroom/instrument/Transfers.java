package dev.headroom.instrument;

import dev.headroom.recorder.Transfer;
import dev.headroom.recorder.Transfer.Route;
import java.io.ByteArrayOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tells from a call of one of DJL's saves and loads what it is about to move. */
final class Transfers {
    private Transfers() {}

    /** {@code first} and {@code second} are the call's arguments. */
    static Transfer of(
            Djl djl, String method, @Nullable Object receiver, @Nullable Object first, @Nullable Object second) {
        return switch (method) {
            case "save" -> Transfer.ofBlock(djl, "Model.save", Route.SAVE_PARAMETERS, field(receiver, "block"), 0);
            case "saveParameters" -> Transfer.ofBlock(djl, "Block.saveParameters", Route.SAVE_PARAMETERS, receiver, 0);
            case "readParameters" -> {
                Route route = loadOnto(djl, field(receiver, "manager"));
                yield Transfer.ofBlock(djl, "Model.load", route, field(receiver, "block"), sizeOf(first));
            }
            case "loadParameters" -> Transfer.ofBlock(djl, "Block.loadParameters", loadOnto(djl, first), receiver, 0);
            case "loadModule" -> {
                Route route = second instanceof Path ? Route.LOAD_SCRIPT_FILE : Route.LOAD_SCRIPT_STREAM;
                yield Transfer.ofBlock(djl, "Model.load", route, null, sizeOf(second));
            }
            default -> {
                Route route = first instanceof ByteArrayOutputStream ? Route.ENCODE_TO_BYTES : Route.ENCODE_TO_STREAM;
                yield new Transfer("NDList.encode", route, Djl.listOf(receiver), List.of(), 0);
            }
        };
    }

    private static @Nullable Object field(@Nullable Object model, String name) {
        return model == null ? null : Reflect.get(model, name);
    }

    private static Route loadOnto(Djl djl, @Nullable Object manager) {
        return djl.isOnGpu(manager) ? Route.LOAD_PARAMETERS_TO_GPU : Route.LOAD_PARAMETERS;
    }

    /** Only the JDK's own streams are asked: another's {@code available()} may block or read. */
    private static long sizeOf(@Nullable Object source) {
        try {
            if (source instanceof InputStream in
                    && in.getClass().getClassLoader() == null
                    && !(in instanceof FilterInputStream)) {
                return in.available();
            }
            return source instanceof Path file ? Files.size(file) : 0;
        } catch (IOException theLoadWillSayWhy) {
            return 0;
        }
    }
}
