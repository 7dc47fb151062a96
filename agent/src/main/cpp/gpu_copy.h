// Copies between a GPU and ordinary host memory, through pinned buffers and in the order of a stream.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headroom::gpu_copy {

using Stream = void*;

// Those of the CUDA runtime that libtorch uses and of c10::cuda, or a test's.
inline struct Functions {
  Stream (*current_stream)(int8_t device);
  int8_t (*exchange_device)(int8_t device);
  int (*restore_device)(int8_t device);
  int (*host_alloc)(void** out, size_t bytes, unsigned flags);
  int (*copy_async)(void* to, const void* from, size_t bytes, int kind, Stream stream);
  int (*synchronize)(Stream stream);
  int (*memory_info)(size_t* free, size_t* total);
  int (*take_error)();
} cuda;

// Any thread may move any device's tensors.
class OnDevice {
 public:
  explicit OnDevice(int8_t device) : previous_(device < 0 ? -1 : cuda.exchange_device(device)) {}
  ~OnDevice() {
    if (previous_ >= 0) cuda.restore_device(previous_);
  }
  OnDevice(const OnDevice&) = delete;

 private:
  int8_t previous_;
};

// Each waits for the stream's earlier work and for the copy, and returns whether it was made. One thread at a time.
bool to_host(char* host, const char* device, size_t bytes, Stream stream);
bool to_device(char* device, const char* host, size_t bytes, Stream stream);

}  // namespace headroom::gpu_copy
