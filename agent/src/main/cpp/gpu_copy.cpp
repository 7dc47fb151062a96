#include "gpu_copy.h"

#include <algorithm>

namespace headroom::gpu_copy {
namespace {

enum Direction { kHostToDevice = 1, kDeviceToHost = 2 };

// Pinned for every device's context.
constexpr unsigned kPortable = 1;

constexpr size_t kChunk = 4 << 20;

// Two chunks: the host works on one while the other crosses the bus.
void* staging;

// An error that is left standing would be reported by libtorch's next kernel.
bool succeeds(int status) {
  if (status != 0) cuda.take_error();
  return status == 0;
}

bool has_staging() { return staging || succeeds(cuda.host_alloc(&staging, 2 * kChunk, kPortable)); }

char* buffer_for(size_t offset) { return static_cast<char*>(staging) + offset / kChunk % 2 * kChunk; }

}  // namespace

bool to_host(char* host, const char* device, size_t bytes, Stream stream) {
  auto start = [&](size_t at) {
    return at >= bytes ||
           succeeds(cuda.copy_async(buffer_for(at), device + at, std::min(kChunk, bytes - at), kDeviceToHost, stream));
  };
  if (!has_staging() || !start(0)) return false;
  for (size_t at = 0; at < bytes; at += kChunk) {
    if (!succeeds(cuda.synchronize(stream)) || !start(at + kChunk)) return false;
    std::copy_n(buffer_for(at), std::min(kChunk, bytes - at), host + at);
  }
  return true;
}

bool to_device(char* device, const char* host, size_t bytes, Stream stream) {
  for (size_t at = 0; at < bytes; at += kChunk) {
    size_t length = std::min(kChunk, bytes - at);
    std::copy_n(host + at, length, buffer_for(at));
    if (at > 0 && !succeeds(cuda.synchronize(stream))) return false;
    if (!succeeds(cuda.copy_async(device + at, buffer_for(at), length, kHostToDevice, stream))) return false;
  }
  return succeeds(cuda.synchronize(stream));
}

}  // namespace headroom::gpu_copy
