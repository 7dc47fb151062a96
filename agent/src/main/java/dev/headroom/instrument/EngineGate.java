package dev.headroom.instrument;

import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.jar.asm.ClassVisitor;
import net.bytebuddy.jar.asm.ClassWriter;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.jar.asm.Type;
import org.jspecify.annotations.Nullable;

/**
 * The one hook that is not advice: a call at the end of the engine's start. Plain ASM puts it in at once, so that Byte
 * Buddy can start on another thread while libtorch loads.
 */
final class EngineGate extends ClassVisitor {
    static final String ENGINE = "ai/djl/pytorch/engine/PtEngine";

    private EngineGate(ClassWriter writer) {
        super(Opcodes.ASM9, writer);
    }

    static byte[] install(byte[] engine) {
        ClassReader reader = new ClassReader(engine);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        reader.accept(new EngineGate(writer), 0);
        return writer.toByteArray();
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor method = super.visitMethod(access, name, descriptor, signature, exceptions);
        // The constructor is the last thing that the start runs. A live attach may come between it and the first
        // manager.
        return !name.equals("<init>") && !name.equals("newBaseManager") && !name.equals("newModel")
                ? method
                : new MethodVisitor(Opcodes.ASM9, method) {
                    @Override
                    public void visitInsn(int opcode) {
                        if (opcode == Opcodes.RETURN || opcode == Opcodes.ARETURN) {
                            visitLdcInsn(Type.getObjectType(ENGINE));
                            visitMethodInsn(
                                    Opcodes.INVOKESTATIC,
                                    Type.getInternalName(Bridge.class),
                                    "engineStarted",
                                    "(Ljava/lang/Class;)V",
                                    false);
                        }
                        super.visitInsn(opcode);
                    }
                };
    }
}
