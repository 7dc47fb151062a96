// Makes room for an allocation in the allocator itself, since a backward cannot be run again.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>

namespace headroom::reclaim {

struct Request {
  int device;  // 0 for the CPU, and 1 for the first GPU
  size_t bytes;
  const void* caller;  // the code that asked the CUDA allocator, and null for the CPU
};

// Frees what it can. After `failures`, it returns whether another attempt is worthwhile. With none, the request would pass
// the device's ceiling, and it returns whether that is no longer so.
using Reclaimer = bool (*)(int failures, const Request& request);

// Null while nothing is to be reclaimed.
inline std::atomic<Reclaimer> reclaimer;

bool is_lack_of_memory(const std::exception& error);

inline bool run(int failures, const Request& request) {
  Reclaimer current = reclaimer.load(std::memory_order_acquire);
  return current && current(failures, request);
}

void set_ceiling(int device, int64_t bytes);
void lower_ceiling_to(int device, int64_t bytes);

// glibc may keep a freed block's pages and take new ones for the next, so the CPU's room has to be measured again sooner.
void freed_on_cpu(int64_t bytes);

// Ahead of each allocation. It is made even if it passes the ceiling.
void approach(const Request& request, int64_t allocated);

template <typename Allocate, typename Describe>
auto with_retries(Allocate allocate, Describe request) {
  for (int failures = 1;; failures++) {
    try {
      return allocate();
    } catch (const std::exception& error) {
      if (!is_lack_of_memory(error) || !run(failures, request())) throw;
    }
  }
}

struct CudaGauge {
  int8_t (*current_device)();
  int64_t (*allocated)(int8_t device);
};

// Gives libtorch's CUDA allocator a copy of its vtable whose allocating methods do all this, and takes it away again.
void patch(void* cuda_allocator, int slots, CudaGauge gauge);
void unpatch(void* cuda_allocator);

}  // namespace headroom::reclaim
