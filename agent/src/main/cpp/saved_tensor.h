// What autograd keeps of a tensor for backward, in the place of its own way of keeping it.
#pragma once

#include <cstdio>
#include <optional>

#include "offload.h"

namespace headroom {

// The order of the methods is that of torch::autograd::SavedVariableHooks' vtable.
class SavedTensor {
 public:
  // The tensor's graph may own this object, so that is left behind.
  virtual void pack(const c10::Tensor& tensor) {
    tensor_ = torch.without_graph(tensor);
    version_ = torch.version(tensor);
    if (offload::Offer::is_worthwhile(tensor_)) offer_.emplace(tensor_, offload::kSavedForBackward);
  }

  // libtorch leaves out its own check for a tensor that has hooks. Programs may know its message.
  virtual OwnedTensor unpack() {
    if (int64_t version = torch.version(tensor_); version != version_) {
      char message[256];
      std::snprintf(message, sizeof message,
                    "one of the variables needed for gradient computation has been modified by an inplace operation: it is at "
                    "version %ld; expected version %ld instead.",
                    static_cast<long>(version), static_cast<long>(version_));
      torch.fail(__func__, __FILE__, __LINE__, message);
    }
    return offer_ ? offer_->bring_back() : torch.without_graph(tensor_);
  }

  virtual ~SavedTensor() = default;

 private:
  OwnedTensor tensor_;
  std::optional<offload::Offer> offer_;  // destroyed first
  int64_t version_ = 0;
};

}  // namespace headroom
