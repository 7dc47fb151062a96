package dev.headroom.instrument;

import net.bytebuddy.jar.asm.Handle;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.jar.asm.Type;

/** A change to the calls of one method inside another of DJL's, where advice around the whole would not do. */
record CallEdit(Methods methods, String callee, Kind kind) {
    static final String SEQUENCE = "ai/djl/nn/SequentialBlock";

    private static final String BRIDGE = Type.getInternalName(CureBridge.class);

    enum Kind {
        /** {@code manager.allocateDirect(n)} is reported. */
        OWN_BUFFER,
        /** {@code Files.newOutputStream} may open another file. */
        CHECKPOINT_STREAM,
        /** In {@code out.write(array.callee())}, the array may be streamed instead. */
        STREAMED,
        /** A block's {@code forward} reports itself and its first two arguments before the call. */
        BODY,
        /** {@code past.add(output)} is left out where the {@code SequentialBlock} does not return that list. */
        IF_RETURNED
    }

    /** Returns whether there is such a call. */
    boolean apply(Decorator type) {
        boolean[] found = {false};
        type.edit(methods, code -> new MethodVisitor(Opcodes.ASM9, code) {
            @Override
            public void visitMethodInsn(int opcode, String owner, String called, String types, boolean isInterface) {
                Runnable original = () -> code.visitMethodInsn(opcode, owner, called, types, isInterface);
                if (called.equals(callee)) {
                    found[0] = true;
                    edit(code, original, new Handle(Opcodes.H_INVOKEINTERFACE, owner, called, types, true));
                } else {
                    original.run();
                }
            }
        });
        return found[0];
    }

    private void edit(MethodVisitor code, Runnable original, Handle call) {
        switch (kind) {
            case OWN_BUFFER -> {
                code.visitInsn(Opcodes.DUP2);
                original.run();
                callBridge(code, "onBufferMade", "(Ljava/lang/Object;ILjava/nio/ByteBuffer;)Ljava/nio/ByteBuffer;");
            }
            case CHECKPOINT_STREAM -> callBridge(code, "newCheckpointStream", call.getDesc());
            case BODY -> {
                for (int slot = 0; slot < 3; slot++) {
                    code.visitVarInsn(Opcodes.ALOAD, slot);
                }
                callBridge(code, "onBodyStarted", "(Ljava/lang/Object;Ljava/lang/Object;Ljava/util/List;)V");
                original.run();
            }
            case IF_RETURNED -> {
                code.visitVarInsn(Opcodes.ALOAD, 0);
                code.visitFieldInsn(Opcodes.GETFIELD, SEQUENCE, "returnIntermediate", "Z");
                callBridge(code, "addIfReturned", "(Ljava/util/List;Ljava/lang/Object;Z)Z");
            }
            case STREAMED -> {
                code.visitInsn(Opcodes.DUP2);
                code.visitLdcInsn(call);
                callBridge(
                        code,
                        callee + "To",
                        "(Ljava/io/OutputStream;Ljava/lang/Object;Ljava/lang/invoke/MethodHandle;)[B");
                code.visitInsn(Opcodes.SWAP);
                code.visitInsn(Opcodes.POP);
            }
        }
    }

    private static void callBridge(MethodVisitor code, String name, String descriptor) {
        code.visitMethodInsn(Opcodes.INVOKESTATIC, BRIDGE, name, descriptor, false);
    }
}
