package dev.headroom.trace;

/** Starts the agent's threads, which take nothing from the application's thread and never keep the JVM alive. */
public final class Daemon {
    private Daemon() {}

    public static Thread start(String name, Runnable work) {
        Thread thread = create(name, work);
        thread.start();
        return thread;
    }

    public static Thread create(String name, Runnable work) {
        Thread thread = new Thread(null, work, "headroom-" + name, 0, false);
        thread.setDaemon(true);
        thread.setContextClassLoader(Daemon.class.getClassLoader());
        // The application's default handler may end the process.
        thread.setUncaughtExceptionHandler(Faults.HANDLER);
        return thread;
    }
}
