package dev.headroom.programs;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Writes a TorchScript module that multiplies by one weight, without needing Python. */
final class Script {
    private static final String CODE = """
            class Net(Module):
              __parameters__ = ["weight", ]
              __buffers__ = []
              weight : Tensor
              training : bool
              def forward(self: __torch__.Net, x: %s) -> Tensor:
                return torch.matmul(%s, self.weight)
            """;

    private Script() {}

    static void write(Path file, int width) throws IOException {
        write(file, width, "Tensor", "x");
    }

    /** The forward takes {@code x} of that type, and multiplies that operand. */
    static void write(Path file, int width, String argument, String operand) throws IOException {
        writeCode(file, width, CODE.formatted(argument, operand));
    }

    /** The forward multiplies by the weight that often, with a tanh after each. */
    static void writeDeep(Path file, int width, int depth) throws IOException {
        writeCode(
                file,
                width,
                CODE.formatted("Tensor", "x")
                        .replace(
                                "    return",
                                "    x = torch.tanh(torch.matmul(x, self.weight))\n".repeat(depth) + "    return"));
    }

    /** The forward appends its input to the weight. */
    static void writeHoarding(Path file, int width) throws IOException {
        writeCode(
                file,
                width,
                CODE.formatted("Tensor", "x")
                        .replace(
                                "return torch.matmul(x, self.weight)",
                                "self.weight = torch.cat([self.weight, x])\n    return x"));
    }

    /** The forward goes through that many methods, and the last makes a tensor of that many numbers. */
    static void writeNested(Path file, int depth, long numbers) throws IOException {
        StringBuilder code = new StringBuilder(CODE.formatted("Tensor", "(self).through_the_layer_numbered_1(x, )"));
        for (int level = 1; level <= depth; level++) {
            code.append(
                    "  def through_the_layer_numbered_%d(self: __torch__.Net, x: Tensor) -> Tensor:\n    return %s\n"
                            .formatted(
                                    level,
                                    level < depth
                                            ? "(self).through_the_layer_numbered_" + (level + 1) + "(x, )"
                                            : "torch.add(x, torch.sum(torch.new_ones(x, [" + numbers + "])))"));
        }
        writeCode(file, 4, code.toString());
    }

    private static void writeCode(Path file, int width, String code) throws IOException {
        String tensor = "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nFloatStorage\n" + text("0")
                + text("cpu") + number(width * width) + "tQ" + number(0) + "(" + number(width) + number(width) + "t("
                + number(width) + number(1) + "t\210ccollections\nOrderedDict\n)RtR";
        Map<String, String> entries = Map.of(
                "data.pkl",
                "\200\2c__torch__\nNet\n)\201}(" + text("weight") + tensor + text("training") + "\211ub.",
                "constants.pkl",
                "\200\2).",
                "code/__torch__.py",
                code,
                "data/0",
                "\0".repeat(4 * width * width),
                "version",
                "3\n");
        try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(file))) {
            zip.setLevel(0);
            for (Map.Entry<String, String> entry : entries.entrySet()) {
                zip.putNextEntry(new ZipEntry("net/" + entry.getKey()));
                zip.write(entry.getValue().getBytes(StandardCharsets.ISO_8859_1));
            }
        }
    }

    private static String text(String value) {
        return "X" + littleEndian(value.length()) + value;
    }

    private static String number(int value) {
        return "J" + littleEndian(value);
    }

    private static String littleEndian(int value) {
        return new String(
                ByteBuffer.allocate(4)
                        .order(ByteOrder.LITTLE_ENDIAN)
                        .putInt(value)
                        .array(),
                StandardCharsets.ISO_8859_1);
    }
}
