package dev.headroom.programs;

import java.lang.reflect.Proxy;
import org.slf4j.ILoggerFactory;
import org.slf4j.Logger;
import org.slf4j.helpers.NOPLogger;
import org.slf4j.helpers.NOP_FallbackServiceProvider;

/** An SLF4J provider whose logger for the agent throws. */
public final class ThrowingLogger extends NOP_FallbackServiceProvider {
    @Override
    public ILoggerFactory getLoggerFactory() {
        return name -> !name.equals("headroom") ? NOPLogger.NOP_LOGGER
                : (Logger) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Logger.class}, (logger, method, args) -> {
                    throw new IllegalStateException("the appender is broken");
                });
    }
}
