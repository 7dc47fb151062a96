package dev.headroom.programs;

import java.lang.reflect.Proxy;
import org.slf4j.ILoggerFactory;
import org.slf4j.Logger;
import org.slf4j.helpers.NOPLogger;
import org.slf4j.helpers.NOP_FallbackServiceProvider;

/** An SLF4J provider whose logger for the agent throws, or with {@code -Dblock=true} never returns. */
public final class BrokenLogger extends NOP_FallbackServiceProvider {
    @Override
    public ILoggerFactory getLoggerFactory() {
        return name -> !name.equals("headroom")
                ? NOPLogger.NOP_LOGGER
                : (Logger) Proxy.newProxyInstance(
                        getClass().getClassLoader(), new Class<?>[] {Logger.class}, (logger, method, args) -> {
                            Thread.sleep(Boolean.getBoolean("block") ? Long.MAX_VALUE : 0);
                            throw new IllegalStateException("the appender is broken");
                        });
    }
}
