/** One class for each rule: records in, findings out. No DJL, no I/O, no clock. */
package dev.headroom.rules;
