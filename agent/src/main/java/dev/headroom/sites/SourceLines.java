package dev.headroom.sites;

import dev.headroom.trace.Allocations.Frame;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.jar.asm.ClassVisitor;
import net.bytebuddy.jar.asm.FieldVisitor;
import net.bytebuddy.jar.asm.Label;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.utility.OpenedClassReader;
import org.jspecify.annotations.Nullable;

/** Gives a frame the place that its author would look for, where a compiler has recorded another. */
final class SourceLines {
    private static final Pattern JSHELL = Pattern.compile("REPL\\.\\$JShell\\$\\d+[A-Z]*(?:\\$(.+))?");

    /** JShell wraps a snippet in a class, whose line is its constructor's, and starts it so many lines later. */
    private static final int LINES_BEFORE_A_SNIPPET = 1;

    private static final ClassValue<ClassFile> FILES = new ClassValue<>() {
        @Override
        protected ClassFile computeValue(Class<?> type) {
            ClassFile file = new ClassFile();
            try (InputStream in = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
                if (in != null) {
                    OpenedClassReader.of(in.readAllBytes(), true).accept(file, ClassReader.SKIP_FRAMES);
                }
            } catch (IOException | IllegalArgumentException unreadable) {
                // The frame then stays as the JVM gives it.
            }
            return file;
        }
    };

    private SourceLines() {}

    private static final class ClassFile extends ClassVisitor {
        SourceMap map = new SourceMap("");
        String field = "";
        int constructorLine;

        ClassFile() {
            super(OpenedClassReader.ASM_API);
        }

        @Override
        public void visitSource(@Nullable String source, @Nullable String debug) {
            map = new SourceMap(Objects.requireNonNullElse(debug, ""));
        }

        @Override
        public @Nullable FieldVisitor visitField(
                int access, String name, String type, @Nullable String signature, @Nullable Object value) {
            field = (access & Opcodes.ACC_SYNTHETIC) == 0 ? name : field;
            return null;
        }

        @Override
        public @Nullable MethodVisitor visitMethod(
                int access, String name, String type, @Nullable String signature, String @Nullable [] exceptions) {
            return !name.equals("<init>")
                    ? null
                    : new MethodVisitor(OpenedClassReader.ASM_API) {
                        @Override
                        public void visitLineNumber(int line, Label start) {
                            constructorLine = line;
                        }
                    };
        }
    }

    /** The frames that this one stands for, the innermost first. An inlined function has one of its own. */
    static List<Frame> of(StackTraceElement frame, @Nullable Class<?> type) {
        String name = frame.getClassName().substring(frame.getClassName().lastIndexOf('.') + 1);
        String file = Objects.requireNonNullElse(frame.getFileName(), name);
        String method = frame.getMethodName().equals(Callers.METHOD_REFERENCE)
                ? "a method reference in " + name
                : name + "." + frame.getMethodName();
        Matcher snippet = JSHELL.matcher(frame.getClassName());
        if (snippet.matches()) {
            return List.of(new Frame(
                    file,
                    0,
                    inSnippet(
                            frame, snippet.group(1), type == null ? new ClassFile() : FILES.get(type.getNestHost()))));
        }
        Frame plain = new Frame(file, frame.getLineNumber(), method);
        return type != null && file.endsWith(".kt") ? FILES.get(type).map.resolve(plain) : List.of(plain);
    }

    /** Lines count from the start of the declaration or statement. A variable's wrapper moves them by an unknown number. */
    private static String inSnippet(StackTraceElement frame, @Nullable String declaredClass, ClassFile wrapper) {
        String method = frame.getMethodName().replaceFirst("^lambda\\$(.*)\\$\\d+$", "$1");
        if (!wrapper.field.isEmpty()) {
            return wrapper.field.startsWith("$")
                    ? "an expression in JShell"
                    : "the declaration of " + wrapper.field + " in JShell";
        }
        String line = wrapper.constructorLine == 0
                ? ""
                : "line " + (frame.getLineNumber() - wrapper.constructorLine - LINES_BEFORE_A_SNIPPET) + " of ";
        if (declaredClass != null && !Character.isDigit(declaredClass.charAt(0))) {
            return line + "class " + declaredClass.replaceFirst("\\$.*", "")
                    + (method.startsWith("<") ? "" : " in " + method + "()");
        }
        return line + (method.equals("do_it$") || declaredClass != null ? "a snippet in JShell" : method + "()");
    }
}
