/** Byte Buddy advice, and the only code that knows DJL's class names. */
package dev.headroom.instrument;
