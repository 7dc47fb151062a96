#include "event_log.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <ctime>

#include "lock.h"

namespace headroom::event_log {
namespace {

struct Entry {
  Event event;
  pthread_t thread;
};

std::atomic<bool> recording{false};
SpinFlag locked{false};
Entry* entries;
size_t size;
size_t limit;

}  // namespace

void start(size_t capacity) {
  Lock lock(locked);
  free(entries);
  entries = static_cast<Entry*>(calloc(capacity, sizeof(Entry)));
  limit = entries ? capacity : 0;
  size = 0;
  recording = true;
}

void record(int device, const void* address, int64_t bytes) {
  if (!recording.load(std::memory_order_relaxed)) return;
  Lock lock(locked);
  if (size == limit) return;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  int64_t nanos = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  entries[size++] = {{device, reinterpret_cast<int64_t>(address), bytes, nanos, -1}, pthread_self()};
}

size_t label(size_t from, int64_t stack, bool any_thread) {
  Lock lock(locked);
  for (size_t i = from; i < size; i++) {
    Entry& entry = entries[i];
    if (entry.event.stack < 0 && (any_thread || pthread_equal(entry.thread, pthread_self()))) entry.event.stack = stack;
  }
  return size;
}

size_t stop(Event* events, size_t room) {
  recording = false;
  Lock lock(locked);
  size_t count = size < room ? size : room;
  for (size_t i = 0; i < count; i++) events[i] = entries[i].event;
  free(entries);
  entries = nullptr;
  size = limit = 0;
  return count;
}

}  // namespace headroom::event_log
