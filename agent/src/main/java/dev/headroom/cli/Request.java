package dev.headroom.cli;

import java.util.Optional;
import java.util.Properties;

/**
 * What {@code attach} or {@code detach} asks of the agent in another JVM, and how the answer comes back.
 *
 * @param id tells this request's answer from an earlier one
 */
public record Request(String id, boolean detach, String options) {
    private static final String ANSWER = "dev.headroom.answer";

    record Answer(boolean done, String text) {}

    /** A tool such as jcmd passes only the options. */
    public static Request parse(String text) {
        String[] parts = text.split(" ", 3);
        return parts.length == 3 && parts[0].startsWith("#")
                ? new Request(parts[0].substring(1), parts[1].equals("detach"), parts[2].substring(1))
                : new Request("", false, text);
    }

    String encode() {
        return "#" + id + (detach ? " detach =" : " attach =") + options;
    }

    public void answer(boolean done, String text) {
        System.setProperty(ANSWER, id + " " + done + " " + text);
    }

    Optional<Answer> answerIn(Properties target) {
        String[] parts = target.getProperty(ANSWER, "").split(" ", 3);
        return parts.length == 3 && parts[0].equals(id)
                ? Optional.of(new Answer(Boolean.parseBoolean(parts[1]), parts[2]))
                : Optional.empty();
    }
}
