/** Where records go while the run lasts: the trace, the log, Prometheus and JFR. None of them can hold up a step. */
package dev.headroom.output;
