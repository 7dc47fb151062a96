package dev.headroom.programs;

import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Runs one static method of this package: {@code Scenario Class.method [fixed] [later]}. */
public final class Scenario {
    /** Whether the scenario applies the fix that its warning recommends. */
    static boolean fixed;

    private Scenario() {}

    public static void main(String[] args) throws Throwable {
        String[] name = args[0].split("\\.");
        fixed = List.of(args).contains("fixed");
        if (List.of(args).contains("later")) {
            System.out.println("waiting for a file named go");
            while (!Files.exists(Path.of("go"))) {
                Thread.sleep(20);
            }
        }
        Tiny.setUp();
        try {
            Class.forName(Scenario.class.getPackageName() + "." + name[0])
                    .getDeclaredMethod(name[1])
                    .invoke(null);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
        System.out.println("RESULT done");
    }
}
