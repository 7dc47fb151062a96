package dev.headroom.cure;

import dev.headroom.support.Reflect;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** DJL's JNI library, by its own names. It works on bare handles, which no manager lists and no hook sees. */
interface Torch {
    int STRIDED = 0;

    long[] torchSizes(long tensor);

    int torchDType(long tensor);

    int torchLayout(long tensor);

    long torchDetachGrad(long tensor);

    long torchReshape(long tensor, long[] shape);

    long torchGetItem(long tensor, long index);

    long torchSlice(long tensor, long axis, long from, long to, long step);

    long torchFromBlob(ByteBuffer data, long[] shape, int type, int layout, int[] device, boolean requiresGrad);

    long torchFull(long[] shape, double value, int type, int layout, int[] device, boolean requiresGrad);

    long torchAdd(long tensor, long other);

    void torchIndexPut(long tensor, long value, long[] from, long[] to, long[] step);

    void torchSetGradMode(boolean on);

    void setGraphExecutorOptimize(boolean on);

    void torchDeleteTensor(long tensor);

    void torchDeleteIValue(long wrapper);

    static int[] cpu() {
        return new int[] {0, -1};
    }

    static Torch of(Class<?> library) {
        Object instance = Reflect.getStatic(library, "LIB");
        Map<String, Method> methods = new HashMap<>();
        for (Method own : Torch.class.getMethods()) {
            if (!Modifier.isStatic(own.getModifiers())) {
                methods.put(own.getName(), Reflect.method(library, own.getName(), own.getParameterTypes()));
            }
        }
        return (Torch) Proxy.newProxyInstance(
                Torch.class.getClassLoader(),
                new Class<?>[] {Torch.class},
                (proxy, called, arguments) ->
                        Reflect.forward(Objects.requireNonNull(methods.get(called.getName())), instance, arguments));
    }
}
