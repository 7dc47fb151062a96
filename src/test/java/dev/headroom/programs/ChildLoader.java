package dev.headroom.programs;

import static dev.headroom.programs.Tiny.mix;
import static dev.headroom.programs.Tiny.mlp;
import static dev.headroom.programs.Tiny.newTrainer;
import static dev.headroom.programs.Tiny.setUp;
import static dev.headroom.programs.Tiny.step;

import ai.djl.Model;
import ai.djl.training.Trainer;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Trains with DJL visible only to a child class loader that cannot see the application class path.
 * With {@code strict} the child also sees nothing but the JDK's own modules, as in a module
 * container, so classes appended to the boot class path are hidden from it too.
 *
 * <p>Usage: {@code ChildLoader jarFolder [steps=500] [strict]}. Keep DJL off the class path.
 */
public final class ChildLoader {

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            throw new IllegalArgumentException("usage: ChildLoader jarFolder [steps] [strict]");
        }
        int steps = args.length > 1 ? Integer.parseInt(args[1]) : 500;
        boolean strict = args.length > 2 && args[2].equals("strict");
        if (ClassLoader.getSystemResource("ai/djl/Model.class") != null) {
            throw new IllegalStateException("DJL is on the class path; this test needs it absent");
        }
        List<URL> urls = new ArrayList<>();
        urls.add(ChildLoader.class.getProtectionDomain().getCodeSource().getLocation());
        try (DirectoryStream<Path> jars = Files.newDirectoryStream(Paths.get(args[0]), "*.jar")) {
            for (Path jar : jars) {
                urls.add(jar.toUri().toURL());
            }
        }
        ClassLoader parent = strict ? new JdkOnly() : ClassLoader.getPlatformClassLoader();
        try (URLClassLoader child = new URLClassLoader(urls.toArray(new URL[0]), parent)) {
            // DJL finds its engine and its native libraries through the context loader.
            Thread.currentThread().setContextClassLoader(child);
            Object sum = child.loadClass(ChildLoader.class.getName() + "$Job")
                    .getMethod("run", int.class)
                    .invoke(null, steps);
            System.out.printf(
                    "RESULT name=ChildLoader checksum=%016x steps=%d isolated=%b strict=%b%n",
                    sum, steps, child.loadClass("ai.djl.Model").getClassLoader() == child, strict);
        }
    }

    /** Passes on only classes of named modules. */
    static final class JdkOnly extends ClassLoader {
        JdkOnly() {
            super(ClassLoader.getPlatformClassLoader());
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            Class<?> found = super.loadClass(name, resolve);
            if (!found.getModule().isNamed()) {
                throw new ClassNotFoundException(name);
            }
            return found;
        }
    }

    /** The only class here that mentions DJL; loaded by name, in the child. */
    public static final class Job {

        public static long run(int steps) {
            setUp();
            long sum = 0;
            try (Model model = Model.newInstance("child", "PyTorch")) {
                model.setBlock(mlp());
                try (Trainer trainer = newTrainer(model)) {
                    Random random = new Random(1);
                    for (int i = 0; i < steps; i++) {
                        sum = mix(sum, step(trainer, random));
                    }
                }
            }
            return sum;
        }
    }
}
