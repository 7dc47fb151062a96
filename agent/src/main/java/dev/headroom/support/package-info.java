/** What every package needs: sizes and text as people read them, threads, and the count of the agent's own errors. */
package dev.headroom.support;
