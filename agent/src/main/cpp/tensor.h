// Holds libtorch's tensors without its headers. Checked from libtorch 2.3 to 2.7.
#pragma once

#include <utility>

#include "c10.h"

namespace headroom {

class OwnedTensor;

// libtorch's own functions, or a test's.
inline struct TensorFunctions {
  OwnedTensor (*without_graph)(const c10::Tensor&);  // shares the storage and the version counter
  bool (*is_leaf)(const c10::Tensor&);
  int64_t (*version)(const c10::Tensor&);
  int32_t (*delete_handle)(c10::Tensor*);
  void (*fail)(const char* function, const char* file, uint32_t line, const char* message);  // throws a c10::Error
} torch;

// Of a TensorImpl or a StorageImpl. The weak count follows it.
template <typename Counted>
uint32_t* strong_count(const Counted* target) {
  return reinterpret_cast<uint32_t*>(const_cast<uint64_t*>(&target->reference_counts));
}

template <typename Counted>
uint32_t references_to(const Counted* target) {
  return __atomic_load_n(strong_count(target), __ATOMIC_ACQUIRE);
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

  static OwnedTensor sharing(const c10::Tensor& tensor) {
    __atomic_fetch_add(strong_count(tensor.impl), 1, __ATOMIC_RELAXED);
    return OwnedTensor(tensor.impl);
  }
};

}  // namespace headroom
