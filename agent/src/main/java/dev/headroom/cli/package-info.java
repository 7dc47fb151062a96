/** The commands. */
package dev.headroom.cli;
