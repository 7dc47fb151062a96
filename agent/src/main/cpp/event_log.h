// Single allocations and frees, recorded for a bounded window.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headroom::event_log {

// Java reads these as five longs each.
struct Event {
  int64_t device;  // 0 is the CPU, 1 is cuda:0
  int64_t address;
  int64_t bytes;  // negative for a free
  int64_t nanos;  // CLOCK_MONOTONIC, as System.nanoTime()
  int64_t stack;  // -1 until it is labelled
};

void start(size_t capacity);

void record(int device, const void* address, int64_t bytes);

// Gives the events from `from` on that have no stack yet this one: the caller's own events, or those of any thread.
// Returns the number of events so far, from which the caller's next call can start.
size_t label(size_t from, int64_t stack, bool any_thread);

// Stops recording, moves up to `room` events to `events`, and returns their number.
size_t stop(Event* events, size_t room);

}  // namespace headroom::event_log
