/** The immutable records, and their writer and reader. Sizes are bytes; times are microseconds since the run began. */
package dev.headroom.trace;
