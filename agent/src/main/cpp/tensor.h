// Holds libtorch's tensors without its headers. Checked from libtorch 2.3 to 2.7.
#pragma once

#include <utility>

#include "c10.h"

namespace headroom {

class OwnedTensor;

// libtorch's own functions, or a test's.
inline struct TensorFunctions {
  OwnedTensor (*without_graph)(const c10::Tensor&);  // shares the storage and the version counter
  int64_t (*version)(const c10::Tensor&);
  int32_t (*delete_handle)(c10::Tensor*);
  void (*fail)(const char* function, const char* file, uint32_t line, const char* message);  // throws a c10::Error
} torch;

// Of a TensorImpl or a StorageImpl. The weak count follows this one.
template <typename Counted>
uint32_t references_to(const Counted* target) {
  return __atomic_load_n(reinterpret_cast<const uint32_t*>(&target->reference_counts), __ATOMIC_ACQUIRE);
}

// Is laid out, and returned from functions, as an at::Tensor is.
class OwnedTensor : public c10::Tensor {
 public:
  explicit OwnedTensor(const c10::TensorImpl* adopted = nullptr) : c10::Tensor{adopted} {}
  OwnedTensor(OwnedTensor&& other) : c10::Tensor{std::exchange(other.impl, nullptr)} {}
  OwnedTensor& operator=(OwnedTensor&& other) { return std::swap(impl, other.impl), *this; }

  ~OwnedTensor() {
    if (impl) torch.delete_handle(new c10::Tensor{impl});
  }
};

}  // namespace headroom
