#include "reclaim.h"

#include <algorithm>
#include <cstring>

#include "c10.h"

namespace headroom::reclaim {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// The same from libtorch 2.3 to 2.7, which is all that the cures run with.
enum Slot { kAllocate = 2, kRawAlloc = 6, kRawAllocWithStream = 7 };

// The offset to the top and the type's information stand before the first slot.
constexpr int kPrefix = 2;

// More slots than any of those releases has.
constexpr int kMostSlots = 64;

void* copy[kPrefix + kMostSlots];
void** original;
CudaGauge gauge;

struct Ceiling {
  std::atomic<int64_t> bytes{INT64_MAX};
  std::atomic<int64_t> tolerated;  // a level above it that nothing could be done about
} ceilings[1 + c10::kMaxDevices];

std::atomic<bool> any_gpu_has_ceiling;

template <Slot slot, typename Result, typename... Arguments>
Result retrying(void* self, size_t bytes, Arguments... others) {
  const void* caller = __builtin_return_address(0);
  auto describe = [&] { return Request{gauge.current_device() + 1, bytes, caller}; };
  if (bytes > 0 && any_gpu_has_ceiling.load(kRelaxed)) {
    Request request = describe();
    approach(request, gauge.allocated(request.device - 1));
  }
  auto allocate = reinterpret_cast<Result (*)(void*, size_t, Arguments...)>(original[slot]);
  return with_retries([&] { return allocate(self, bytes, others...); }, describe);
}

void set_vtable(void* object, void** vtable) { __atomic_store_n(static_cast<void***>(object), vtable, __ATOMIC_RELEASE); }

}  // namespace

bool is_lack_of_memory(const std::exception& error) {
  return std::strstr(error.what(), "out of memory") || std::strstr(error.what(), "can't allocate memory");
}

void set_ceiling(int device, int64_t bytes) {
  ceilings[device].bytes.store(bytes, kRelaxed);
  if (device > 0) any_gpu_has_ceiling.store(true, kRelaxed);
}

void lower_ceiling_to(int device, int64_t bytes) {
  if (bytes < ceilings[device].bytes.load(kRelaxed)) set_ceiling(device, bytes);
}

void freed_on_cpu(int64_t bytes) {
  if (bytes >= 64 << 10 && reclaimer.load(kRelaxed)) ceilings[0].bytes.fetch_sub(bytes, kRelaxed);
}

void approach(const Request& request, int64_t allocated) {
  Ceiling& ceiling = ceilings[request.device];
  int64_t most = ceiling.bytes.load(kRelaxed);
  int64_t level = allocated + static_cast<int64_t>(std::min<size_t>(request.bytes, INT64_MAX / 4));
  int64_t tolerated = ceiling.tolerated.load(kRelaxed);
  if (level <= most) {
    if (tolerated) ceiling.tolerated.store(0, kRelaxed);
    return;
  }
  // Where the ceiling cannot be kept, asking again for each small tensor would only slow the program.
  int64_t a_little_more = level + std::max<int64_t>(1 << 20, most / 64);
  if (level <= tolerated) {
    ceiling.tolerated.store(std::min(tolerated, a_little_more), kRelaxed);
  } else if (!run(0, request)) {
    ceiling.tolerated.store(a_little_more, kRelaxed);
  }
}

void patch(void* cuda_allocator, int slots, CudaGauge given) {
  if (slots > kMostSlots) return;
  if (!original) {
    gauge = given;
    original = *static_cast<void***>(cuda_allocator);
    std::copy_n(original - kPrefix, kPrefix + slots, copy);
    copy[kPrefix + kAllocate] = reinterpret_cast<void*>(retrying<kAllocate, c10::DataPtr>);
    copy[kPrefix + kRawAlloc] = reinterpret_cast<void*>(retrying<kRawAlloc, void*>);
    copy[kPrefix + kRawAllocWithStream] = reinterpret_cast<void*>(retrying<kRawAllocWithStream, void*, void*>);
  }
  set_vtable(cuda_allocator, copy + kPrefix);
}

void unpatch(void* cuda_allocator) {
  if (original) set_vtable(cuda_allocator, original);
}

}  // namespace headroom::reclaim
