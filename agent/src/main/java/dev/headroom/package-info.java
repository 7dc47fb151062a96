/** Entry points, options and wiring. */
package dev.headroom;
