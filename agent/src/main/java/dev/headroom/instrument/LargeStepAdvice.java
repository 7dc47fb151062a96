package dev.headroom.instrument;

import java.util.List;
import net.bytebuddy.asm.Advice;
import org.jspecify.annotations.Nullable;

/** As {@link CureAdvice}, for the cures {@code activations} and {@code offload}. */
final class LargeStepAdvice {
    private LargeStepAdvice() {}

    static final class Forward {
        @Advice.OnMethodEnter
        static CureBridge enter() {
            CureBridge hooks = CureBridge.hooks;
            hooks.callStarted();
            return hooks;
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Enter CureBridge hooks,
                @Advice.Argument(1) @Nullable List<?> inputs,
                @Advice.Return @Nullable List<?> outputs) {
            hooks.callEnded(inputs, outputs);
        }
    }

    static final class UseParameter {
        @Advice.OnMethodEnter
        static CureBridge enter() {
            CureBridge hooks = CureBridge.hooks;
            hooks.callStarted();
            return hooks;
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(@Advice.Enter CureBridge hooks) {
            hooks.callEnded(null, null);
        }
    }

    static final class Make {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.This Object array) {
            CureBridge.onArrayMade(array);
        }
    }

    static final class Update {
        @Advice.OnMethodEnter
        static CureBridge enter() {
            CureBridge hooks = CureBridge.hooks;
            hooks.updateStarted();
            return hooks;
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class)
        static void exit(@Advice.Enter CureBridge hooks) {
            hooks.updateEnded();
        }
    }

    static final class FindState {
        @Advice.OnMethodExit
        static void exit(@Advice.Return @Nullable Object array) {
            CureBridge.hooks.stateFound(array);
        }
    }

    static final class Use {
        @Advice.OnMethodExit
        static void exit(@Advice.Return @Nullable Object handle) {
            if (handle instanceof Long tensor) {
                CureBridge.onHandleWanted(tensor);
            }
        }
    }

    static final class Delete {
        @Advice.OnMethodEnter
        static void enter(@Advice.Argument(0) long handle) {
            CureBridge.hooks.deleting(handle);
        }
    }
}
