package dev.headroom.programs;

/** A JVM that never loads DJL. */
public final class NoDjl {
    private NoDjl() {}

    public static void main(String[] args) throws InterruptedException {
        System.out.println("RESULT hello");
        Thread.sleep(args.length > 0 ? Long.parseLong(args[0]) : 0);
    }
}
