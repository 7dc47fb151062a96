package dev.headroom.programs;

/** A JVM that never loads DJL. */
public final class NoDjl {
    private NoDjl() {}

    /** Makes this an agent that does nothing, for the benchmark. */
    public static void premain(String options) {}

    public static void main(String[] args) throws InterruptedException {
        System.out.println("RESULT hello");
        Thread.sleep(args.length > 0 ? Long.parseLong(args[0]) : 0);
    }
}
