package dev.headroom.trace;

import java.util.List;
import java.util.Map;

/** The memory that each block's forward added, its children's included. Parents come before their children. */
public record Blocks(Kind kind, long step, long time, List<Block> blocks) implements TraceRecord {

    /** The path is made of the names that the model gives its blocks, with slashes between them. */
    public record Block(String path, long bytes) {
        public static List<Block> listOf(Map<String, Long> bytesByPath) {
            return bytesByPath.entrySet().stream()
                    .map(each -> new Block(each.getKey(), each.getValue()))
                    .toList();
        }
    }
}
