// The native methods of dev.headroom.probe.NativeProbe, which documents them.
#include <jni.h>

#include <algorithm>
#include <initializer_list>
#include <iterator>

#include "cpu_counter.h"
#include "cuda_allocator.h"
#include "event_log.h"
#include "exhaustion.h"
#include "heap_walk.h"
#include "symbols.h"
#include "thread_peak.h"

#define NATIVE(type, name, ...) \
  extern "C" JNIEXPORT type Java_dev_headroom_probe_NativeProbe_##name( \
      [[maybe_unused]] JNIEnv* env, jclass, ##__VA_ARGS__)

using namespace headroom;

namespace {

// The latest reading. Java reads it in place, since filling an array from here costs more than the reading does.
jlong reading[10];

c10::Allocator* original_allocator;
void (*set_cpu_allocator)(c10::Allocator*, uint8_t priority);
bool (*grad_mode_enabled)();
bool (*requires_grad)(const c10::TensorImpl*);
bool (*is_leaf)(const c10::Tensor*);
const c10::Tensor& (*gradient_of)(const c10::TensorImpl*);

template <typename Size>
struct MallocInfo {
  Size before[4], mapped, between[2], used, free, after;
};

template <typename Pointer>
bool bind(Pointer& pointer, const char* name) {
  return (pointer = find_symbol<Pointer>("libc10.so", name));
}

const c10::TensorImpl* impl_of(jlong handle) { return reinterpret_cast<const c10::Tensor*>(handle)->impl; }

// Null unless the tensor has bytes on the CPU or a CUDA device.
const c10::StorageImpl* storage_of(const c10::TensorImpl* tensor) {
  const c10::StorageImpl* storage = tensor->storage;
  return storage && storage->data.data && storage->bytes > 0 && storage->data.device_type <= c10::kCuda ? storage : nullptr;
}

bool is_foreign(const c10::StorageImpl& storage) {
  return storage.data.device_type == c10::kCpu && !cpu_counter::allocated(storage.data);
}

jlong address_of(const c10::StorageImpl* storage) { return storage ? reinterpret_cast<jlong>(storage->data.data) : 0; }

void publish(std::initializer_list<jlong> values) { std::copy(values.begin(), values.end(), reading); }

}  // namespace

NATIVE(jboolean, hasSymbol, jstring library, jstring name, jboolean load) {
  char library_chars[256] = {};
  char name_chars[256] = {};
  env->GetStringUTFRegion(library, 0, env->GetStringLength(library), library_chars);
  env->GetStringUTFRegion(name, 0, env->GetStringLength(name), name_chars);
  return find_symbol(library_chars, name_chars, load ? 0 : RTLD_NOLOAD) != nullptr;
}

NATIVE(jboolean, startCounting) {
  c10::Allocator* (*get_cpu_allocator)();
  if (!bind(get_cpu_allocator, "_ZN3c1015GetCPUAllocatorEv") ||
      !bind(set_cpu_allocator, "_ZN3c1015SetCPUAllocatorEPNS_9AllocatorEh") ||
      !bind(grad_mode_enabled, "_ZN3c108GradMode10is_enabledEv") ||
      !bind(requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv") ||
      !bind(gradient_of, "_ZNK3c1010TensorImpl4gradEv")) {
    return false;
  }
  is_leaf = find_symbol<decltype(is_leaf)>("libtorch_cpu.so", "_ZNK2at10TensorBase7is_leafEv");
  original_allocator = get_cpu_allocator();
  c10::Allocator* counting = cpu_counter::wrap(original_allocator);
  if (counting) set_cpu_allocator(counting, 0);
  // libtorch ignores the call if an allocator of higher priority is in place.
  return get_cpu_allocator() == counting;
}

NATIVE(void, stopCounting) { set_cpu_allocator(original_allocator, 0); }

NATIVE(jint, loadedRelease) { return libtorch::loaded_release(); }

NATIVE(jboolean, knows, jint release) { return libtorch::slots_of(release) != nullptr; }

NATIVE(jboolean, connectCuda, jint release) { return cuda_allocator::connect(*libtorch::slots_of(release)); }

NATIVE(jobject, reading) { return env->NewDirectByteBuffer(reading, sizeof reading); }

NATIVE(void, readCpu) {
  cpu_counter::Reading now = cpu_counter::read();
  publish({now.live, now.peak, now.low, now.foreign});
}

NATIVE(jboolean, readCuda, jint device) {
  c10::DeviceStats stats;
  int64_t peak;
  if (!cuda_allocator::read(device, stats, peak)) return false;
  Workspaces::Totals workspaces = cuda_allocator::workspaces.on(device);
  publish({stats.allocated_bytes.all.current, peak, stats.reserved_bytes.all.current,
           stats.inactive_split_bytes.all.current, stats.num_alloc_retries, stats.num_ooms, workspaces.bytes,
           workspaces.bytes_on_streams, workspaces.streams, stats.requested_bytes.all.current});
  return true;
}

NATIVE(jboolean, isWorkspace, jlong address) { return cuda_allocator::workspaces.contains(address); }

NATIVE(jlong, cudaCapacity, jint device, jbyteArray uuid) try {
  auto properties_of =
      find_symbol<const c10::DeviceProperties* (*)(int8_t)>("libtorch_cuda.so", "_ZN2at4cuda19getDevicePropertiesEa");
  if (!properties_of) return 0;
  const c10::DeviceProperties* properties = properties_of(device);
  env->SetByteArrayRegion(uuid, 0, sizeof properties->uuid, properties->uuid);
  return properties->total_bytes;
} catch (...) {
  return 0;
}

NATIVE(jlong, describe, jlong handle) {
  const c10::StorageImpl* storage = storage_of(impl_of(handle));
  if (!storage) return 0;
  int device = storage->data.device_type == c10::kCuda ? storage->data.device_index + 1 : 0;
  if (device > 0) cuda_allocator::workspaces.rule_out(address_of(storage), storage->bytes);
  return storage->bytes << 9 | is_foreign(*storage) << 8 | device;
}

NATIVE(jlong, adopt, jlong handle) {
  const c10::StorageImpl* storage = storage_of(impl_of(handle));
  if (storage) cpu_counter::adopt(storage->data.data, storage->bytes);
  return address_of(storage);
}

NATIVE(void, release, jlong address) { cpu_counter::release(reinterpret_cast<void*>(address)); }

NATIVE(jlong, address, jlong handle) { return address_of(storage_of(impl_of(handle))); }

NATIVE(void, readGradient, jlong handle, jlongArray out) {
  const c10::StorageImpl* gradient = storage_of(gradient_of(impl_of(handle)).impl);
  if (gradient && is_foreign(*gradient)) gradient = nullptr;
  jlong found[] = {address_of(gradient), gradient ? gradient->bytes : 0};
  env->SetLongArrayRegion(out, 0, std::size(found), found);
}

NATIVE(void, countReferences, jlong handle, jlongArray out) {
  static auto is_view = find_symbol<bool (*)(const c10::Tensor*)>("libtorch_cpu.so", "_ZNK2at10TensorBase7is_viewEv");
  static auto base_of =
      find_symbol<const c10::Tensor& (*)(const c10::Tensor*)>("libtorch_cpu.so", "_ZNK2at10TensorBase5_baseEv");
  auto tensor = reinterpret_cast<const c10::Tensor*>(handle);
  const c10::TensorImpl* base = is_view && base_of && is_view(tensor) ? base_of(tensor).impl : nullptr;
  auto strong = [](auto* counted) { return counted ? jlong{static_cast<uint32_t>(counted->reference_counts)} : 0; };
  jlong found[] = {reinterpret_cast<jlong>(tensor->impl), strong(tensor->impl), reinterpret_cast<jlong>(base),
                   strong(base), strong(tensor->impl->storage)};
  env->SetLongArrayRegion(out, 0, std::size(found), found);
}

NATIVE(jlong, takeThreadPeak) { return thread_peak::take(); }

NATIVE(jlong, threadBytes) { return thread_peak::counter.level; }

NATIVE(jboolean, gradMode) { return grad_mode_enabled(); }

NATIVE(jboolean, requiresGrad, jlong handle) { return requires_grad(impl_of(handle)); }

NATIVE(jboolean, hasGraph, jlong handle) try {
  return is_leaf && requires_grad(impl_of(handle)) && !is_leaf(reinterpret_cast<const c10::Tensor*>(handle));
} catch (...) {
  return false;
}

NATIVE(void, readMalloc, jlongArray out) {
  jlong found[2] = {};
  auto take = [&](auto info) { found[0] = jlong(info.used) + info.mapped, found[1] = info.free; };
  if (auto mallinfo2 = find_symbol<MallocInfo<size_t> (*)()>("libc.so.6", "mallinfo2")) {
    take(mallinfo2());
  } else if (auto mallinfo = find_symbol<MallocInfo<unsigned> (*)()>("libc.so.6", "mallinfo")) {
    take(mallinfo());
  }
  env->SetLongArrayRegion(out, 0, std::size(found), found);
}

NATIVE(void, watchExhaustion, jboolean wanted) { wanted ? exhaustion::start(env) : exhaustion::stop(); }

NATIVE(jstring, exhaustion) {
  const char* message = exhaustion::pending();
  return message ? env->NewStringUTF(message) : nullptr;
}

NATIVE(void, clearExhaustion) { exhaustion::clear(); }

NATIVE(jobjectArray, loadedClasses) { return heap_walk::loaded_classes(env); }

NATIVE(jobjectArray, reachable, jobjectArray classes, jbyteArray roles, jlong nanos, jobjectArray only) {
  return heap_walk::reachable(env, {classes, roles, nanos}, only);
}

NATIVE(jlong, walkCpuNanos) { return heap_walk::latest_cpu_nanos(); }

NATIVE(jobjectArray, keeper, jobjectArray classes, jbyteArray roles, jlong nanos, jobjectArray wanted) {
  return heap_walk::keeper(env, {classes, roles, nanos}, wanted);
}

NATIVE(void, startEvents, jint log, jint capacity) {
  cuda_allocator::trace();
  event_log::start(log, capacity);
}

NATIVE(jint, labelEvents, jint log, jint from, jint label, jboolean any_thread) {
  return event_log::label(log, from, label, any_thread);
}

NATIVE(jint, stopEvents, jint log, jlongArray out) {
  size_t room = env->GetArrayLength(out) * sizeof(jlong) / sizeof(event_log::Event);
  jlong* longs = env->GetLongArrayElements(out, nullptr);
  size_t count = event_log::stop(log, reinterpret_cast<event_log::Event*>(longs), longs ? room : 0);
  if (longs) env->ReleaseLongArrayElements(out, longs, 0);
  return count;
}
