/** Turns the application's calls into records: phases and steps, live tensors and their owners, source sites. */
package dev.headroom.recorder;
