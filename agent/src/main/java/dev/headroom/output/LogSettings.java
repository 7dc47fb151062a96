package dev.headroom.output;

import dev.headroom.trace.Finding;
import java.util.function.Predicate;

/**
 * What the user wants to hear.
 *
 * @param every the steps from one line to the next, or 0 for a line when something changes
 * @param ignored the findings that go into the trace alone
 */
public record LogSettings(long every, boolean json, Predicate<Finding> ignored) {}
