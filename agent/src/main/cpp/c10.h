// The parts of libtorch's binary interface that the probe relies on. They are the same from 2.3 to 2.12, and in both
// C++ ABIs. The probe is built without libtorch, so that one library serves every version.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headroom::c10 {

using Deleter = void (*)(void*);

enum DeviceType : int8_t { kCpu = 0, kCuda = 1 };

constexpr int kMaxDevices = INT8_MAX + 1;

struct Device {
  int8_t type, index;
};

// A std::string of the C++11 ABI, for reading only. A real one would need a newer libstdc++ than the probe asks for.
struct String {
  explicit String(const char* text) : data(text), size(__builtin_strlen(text)), capacity(size) {}
  const char* data;
  size_t size, capacity, unused = 0;
};

struct DataPtr {
  void* data;
  Deleter deleter;
  void* context;
  int8_t device_type;
  int8_t device_index;
};

struct Allocator;

struct StorageImpl {
  void* vtable;
  uint64_t reference_counts;
  DataPtr data;
  int64_t bytes;
  bool flags[8];
  Allocator* allocator;  // checked only up to 2.7; null where the memory is someone else's
};
static_assert(offsetof(StorageImpl, bytes) == 48);

struct TensorImpl {
  void* vtable;
  uint64_t reference_counts;
  const StorageImpl* storage;  // null for sparse, MKL-DNN and undefined tensors
};

// What a DJL handle points to.
struct Tensor {
  const TensorImpl* impl;
};

// The order of the methods is that of c10::Allocator's vtable.
struct Allocator {
  virtual ~Allocator() = default;
  virtual DataPtr allocate(size_t bytes) = 0;
  virtual bool is_simple_data_ptr(const DataPtr& pointer) const = 0;
  virtual Deleter raw_deleter() const = 0;
  virtual void copy_data(void* to, const void* from, size_t bytes) const = 0;
};

struct Stat {
  int64_t current, peak, allocated, freed;
};

struct Pools {
  Stat all, small, large;
};

struct DeviceStats {
  Pools counts[4];
  Pools allocated_bytes, reserved_bytes, active_bytes, inactive_split_bytes, requested_bytes;
  int64_t num_alloc_retries, num_ooms;
  int64_t later_fields[128];
};
static_assert(offsetof(DeviceStats, num_ooms) == 872);

struct TraceEntry {
  enum Action : int32_t { kAlloc = 0, kFreeCompleted = 2 };
  Action action;
  int8_t device;
  uintptr_t address;
  void* context[2];
  void* stream;
  size_t bytes;
};

// The start of cudaDeviceProp.
struct DeviceProperties {
  char name[256];
  int8_t uuid[16];
  char luid[16];
  size_t total_bytes;
};

}  // namespace headroom::c10
