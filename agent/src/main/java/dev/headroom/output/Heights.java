package dev.headroom.output;

import dev.headroom.trace.Step;
import java.util.Arrays;

/** The highest figures among some steps: the host's resident memory and live heap, and each device's peak. */
final class Heights {
    private static final int OF_THE_HOST = 2;

    private long[] highest = {};

    private static long figure(Step step, int index) {
        return index == 0
                ? step.host().rss()
                : index == 1
                        ? step.host().heapLive()
                        : step.devices().get(index - OF_THE_HOST).peak();
    }

    /** Whether any figure of the step is higher by that {@code share} and by {@code least} bytes. */
    boolean arePassedBy(Step step, int share, long least) {
        for (int i = 0; i < OF_THE_HOST + step.devices().size(); i++) {
            long height = i < highest.length ? highest[i] : 0;
            if (figure(step, i) - height > Math.max(least, height / share)) {
                return true;
            }
        }
        return false;
    }

    void raiseTo(Step step) {
        highest = Arrays.copyOf(
                highest, Math.max(highest.length, OF_THE_HOST + step.devices().size()));
        for (int i = 0; i < OF_THE_HOST + step.devices().size(); i++) {
            highest[i] = Math.max(highest[i], figure(step, i));
        }
    }
}
