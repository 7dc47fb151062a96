// The native methods of dev.headroom.probe.NativeOffload, which documents them.
#include <jni.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>

#include "saved_tensor.h"
#include "symbols.h"

#define NATIVE(type, name, ...) \
  extern "C" JNIEXPORT type Java_dev_headroom_probe_NativeOffload_##name( \
      [[maybe_unused]] JNIEnv* env, [[maybe_unused]] jclass owner, ##__VA_ARGS__) noexcept

using namespace headroom;
using gpu_copy::cuda;

namespace {

// Of torch::autograd::Engine's vtable. The offset to the top and the type's information stand before the first slot.
constexpr int kPrefix = 2, kSlots = 9, kDefaultHooks = 5, kThreadOnException = 6;

void* engine_vtable[kPrefix + kSlots];
void*** engine;
void** original_vtable;

std::unique_ptr<SavedTensor> make_saved_tensor(void*) { return std::make_unique<SavedTensor>(); }

struct CudaStream {
  c10::Device device;
  int64_t id;
};

CudaStream (*current_cuda_stream)(int8_t device);
gpu_copy::Stream (*handle_of)(const CudaStream&);

bool connect_tensors() {
  constexpr const char* kTorch = "libtorch_cpu.so";
  return bind(torch.without_graph, kTorch, "_ZNK2at10TensorBase11tensor_dataEv") &&
         bind(torch.version, kTorch, "_ZNK2at10TensorBase8_versionEv") &&
         bind(torch.delete_handle, kTorch, "aoti_torch_delete_tensor_object") &&
         bind(torch.fail, "libc10.so", "_ZN3c106detail14torchCheckFailEPKcS2_jS2_");
}

// The runtime's file has many names, so it is reached as a dependency of libtorch's.
bool connect_cuda() {
  constexpr const char* kC10 = "libc10_cuda.so";
  cuda.current_stream = [](int8_t device) { return handle_of(current_cuda_stream(device)); };
  return bind(current_cuda_stream, kC10, "_ZN3c104cuda20getCurrentCUDAStreamEa") &&
         bind(handle_of, kC10, "_ZNK3c104cuda10CUDAStream6streamEv") &&
         bind(cuda.exchange_device, kC10, "_ZN3c104cuda14ExchangeDeviceEa") &&
         bind(cuda.restore_device, kC10, "_ZN3c104cuda14MaybeSetDeviceEa") && bind(cuda.host_alloc, kC10, "cudaHostAlloc") &&
         bind(cuda.copy_async, kC10, "cudaMemcpyAsync") && bind(cuda.synchronize, kC10, "cudaStreamSynchronize") &&
         bind(cuda.memory_info, kC10, "cudaMemGetInfo") && bind(cuda.take_error, kC10, "cudaGetLastError");
}

// The method for the hooks has no symbol, but its neighbour does.
bool connect_engine() {
  void*** (*default_engine)();
  if (!bind(default_engine, "libtorch_cpu.so", "_ZN5torch8autograd6Engine18get_default_engineEv")) return false;
  void** vtable = *default_engine();
  Dl_info found;
  if (!dladdr(vtable[kThreadOnException], &found) || !found.dli_sname ||
      !std::strstr(found.dli_sname, "5torch8autograd6Engine19thread_on_exception")) {
    return false;
  }
  std::copy_n(vtable - kPrefix, kPrefix + kSlots, engine_vtable);
  engine_vtable[kPrefix + kDefaultHooks] = reinterpret_cast<void*>(make_saved_tensor);
  original_vtable = vtable;
  engine = default_engine();
  return true;
}

}  // namespace

NATIVE(jboolean, connect, jboolean with_cuda) {
  return engine || (connect_tensors() && (!with_cuda || connect_cuda()) && connect_engine());
}

NATIVE(void, nameFileAfter, jstring pattern) {
  if (const char* chars = env->GetStringUTFChars(pattern, nullptr)) {
    offload::name_file_after(chars);
    env->ReleaseStringUTFChars(pattern, chars);
  }
}

NATIVE(void, hookAutograd, jboolean wanted) {
  __atomic_store_n(engine, wanted ? engine_vtable + kPrefix : original_vtable, __ATOMIC_RELEASE);
}

NATIVE(jlong, offerState, jlong handle) try {
  const auto& tensor = *reinterpret_cast<const c10::Tensor*>(handle);
  return offload::Offer::is_worthwhile(tensor) ? reinterpret_cast<jlong>(new offload::Offer(tensor, offload::kOptimizerState)) : 0;
} catch (...) {
  return 0;
}

NATIVE(void, takeBack, jlong offer, jclass error_class) try {
  OwnedTensor in_use = reinterpret_cast<offload::Offer*>(offer)->bring_back();
  delete reinterpret_cast<offload::Offer*>(offer);
} catch (const std::exception& error) {
  env->ThrowNew(error_class, error.what());
}

NATIVE(void, abandon, jlong offer) { delete reinterpret_cast<offload::Offer*>(offer); }

NATIVE(jlong, moveOut, jint device, jboolean state, jlong wanted, jlong room) try {
  offload::Moved moved = offload::move_out(device, state ? offload::kOptimizerState : offload::kSavedForBackward, wanted, room);
  return moved.bytes << 1 | moved.lacked_room;
} catch (...) {
  return 0;
}

NATIVE(jlong, bytesAway, jint device) { return offload::totals(device).away; }

NATIVE(jlong, copyNanos, jint device) { return offload::totals(device).nanos; }

NATIVE(jboolean, hasSavedTensors) { return offload::totals(0).saved > 0; }

NATIVE(jlong, freeOnCurrentGpu) {
  size_t free = 0, total;
  if (cuda.memory_info(&free, &total) != 0) cuda.take_error();
  return free;
}
