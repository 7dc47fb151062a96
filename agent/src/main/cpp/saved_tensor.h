// What autograd keeps of a tensor for backward, in the place of its own way of keeping it.
#pragma once

#include <cstdio>
#include <optional>

#include "offload.h"

namespace headroom {

// The order of the methods is that of torch::autograd::SavedVariableHooks' vtable.
class SavedTensor {
 public:
  // As in libtorch, a leaf is kept itself, so that backward sees a refill; and a result without its graph, which owns this
  // object. A leaf that is a view would keep its base, and so could never be moved.
  virtual void pack(const c10::Tensor& tensor) {
    bool is_worthwhile = offload::Offer::is_worthwhile(tensor);
    bool keeps_itself = torch.is_leaf(tensor) && (!is_worthwhile || references_to(tensor.impl->storage) == 1);
    tensor_ = keeps_itself ? OwnedTensor::sharing(tensor) : torch.without_graph(tensor);
    version_ = torch.version(tensor);
    if (is_worthwhile) offer_.emplace(tensor_, offload::kSavedForBackward);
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
