// Takes storages that nothing is using off their device, and brings them back. The storage itself stays and only its
// memory is exchanged, so views, strides and version counters are untouched.
#pragma once

#include "gpu_copy.h"
#include "offload_file.h"
#include "tensor.h"

namespace headroom::offload {

// The oldest saved tensor is the last that backward needs. The optimizer goes round, so its newest state is.
enum Kind { kSavedForBackward, kOptimizerState };

struct Copy;

// Stands for a tensor whose owner will call `bring_back` before it next reads or shares it. A storage may leave its device
// while all of its tensors are offered and have no other owner. The owner keeps the tensor until the offer is destroyed.
class Offer {
 public:
  Offer(const c10::Tensor& tensor, Kind kind);
  ~Offer();
  Offer(const Offer&) = delete;

  // The result keeps the storage on its device. This throws what the allocator does.
  OwnedTensor bring_back();

  // Whether the tensor's memory is of a size and a kind that could be moved.
  static bool is_worthwhile(const c10::Tensor& tensor);

 private:
  friend class Mover;
  const c10::Tensor tensor_;
  const Kind kind_;
  gpu_copy::Stream stream_ = nullptr;
  Copy* copy_ = nullptr;
  Offer* older_;
  Offer* newer_ = nullptr;
};

struct Moved {
  int64_t bytes;
  bool lacked_room;
};

// Moves storages until `wanted` bytes have left. They may take `room` on the host, or from the CPU, on the disk.
Moved move_out(int device, Kind kind, int64_t wanted, int64_t room);

struct Totals {
  int64_t away;   // now
  int64_t nanos;  // spent on copies so far
  int64_t saved;  // how many offers of tensors saved for backward there are, on any device
};

Totals totals(int device);

void name_file_after(const char* pattern);

}  // namespace headroom::offload
