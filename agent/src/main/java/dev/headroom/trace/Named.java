package dev.headroom.trace;

/** A list of these is written as a JSON object, with the names as its keys. */
interface Named {
    String name();
}
