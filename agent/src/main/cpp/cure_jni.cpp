// The native methods of dev.headroom.probe.NativeCures, which documents them.
#include <jvmti.h>

#include <algorithm>
#include <initializer_list>

#include "collection.h"
#include "cpu_counter.h"
#include "cuda_allocator.h"
#include "loans.h"
#include "reclaim.h"
#include "script_files.h"
#include "symbols.h"

// Without noexcept, the guard of a static variable can make the link-time optimiser import C's unwinder.
#define NATIVE(type, name, ...) \
  extern "C" JNIEXPORT type Java_dev_headroom_probe_NativeCures_##name( \
      [[maybe_unused]] JNIEnv* env, [[maybe_unused]] jclass owner, ##__VA_ARGS__) noexcept

using namespace headroom;

namespace {

JavaVM* vm;
jclass callback_class;
jmethodID callback;

c10::StorageImpl* storage_of(jlong handle) {
  return const_cast<c10::StorageImpl*>(reinterpret_cast<const c10::Tensor*>(handle)->impl->storage);
}

bool is_shared(uint64_t reference_counts) { return static_cast<uint32_t>(reference_counts) > 1; }

// Autograd's threads are not Java's.
bool reclaim_in_java(int failures, const reclaim::Request& request) {
  JNIEnv* env;
  JavaVMAttachArgs name{JNI_VERSION_1_8, const_cast<char*>("headroom-reclaim"), nullptr};
  bool foreign = vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_8) != JNI_OK;
  if (foreign && vm->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&env), &name) != JNI_OK) return false;
  if (env->ExceptionCheck()) return false;
  bool worthwhile = env->CallStaticBooleanMethod(callback_class, callback, failures, request.device,
                                                 static_cast<jlong>(request.bytes), reinterpret_cast<jlong>(request.caller));
  if (env->ExceptionCheck()) {
    env->ExceptionClear();
    worthwhile = false;
  }
  if (foreign) vm->DetachCurrentThread();
  return worthwhile;
}

class Chars {
 public:
  Chars(JNIEnv* env, jstring text) : env_(env), text_(text), chars_(env->GetStringUTFChars(text, nullptr)) {}
  ~Chars() { env_->ReleaseStringUTFChars(text_, chars_); }
  operator const char*() const { return chars_ ? chars_ : ""; }

 private:
  JNIEnv* env_;
  jstring text_;
  const char* chars_;
};

}  // namespace

NATIVE(jboolean, beginLoan, jlong handle, jobject buffer, jlong id) {
  c10::StorageImpl* storage = storage_of(handle);
  return storage && loans::begin(storage->data, env->GetDirectBufferAddress(buffer), id);
}

NATIVE(jlong, loanOf, jlong handle) { return storage_of(handle) ? loans::id_of(storage_of(handle)->data) : 0; }

NATIVE(jlong, takeEndedLoan) { return loans::take_ended(); }

NATIVE(jboolean, isSlice, jobject buffer) {
  static jfieldID attachment = env->GetFieldID(env->FindClass("java/nio/DirectByteBuffer"), "att", "Ljava/lang/Object;");
  return attachment && env->GetObjectField(buffer, attachment);
}

NATIVE(jboolean, isShared, jlong handle) {
  static auto gradient_of =
      find_symbol<const c10::Tensor& (*)(const c10::TensorImpl*)>("libc10.so", "_ZNK3c1010TensorImpl4gradEv");
  const c10::TensorImpl* tensor = reinterpret_cast<const c10::Tensor*>(handle)->impl;
  // While no graph has the tensor, no backward is replacing its gradient.
  if (is_shared(tensor->reference_counts)) return true;
  const c10::TensorImpl* gradient = gradient_of(tensor).impl;
  return is_shared(gradient->reference_counts) || (gradient->storage && is_shared(gradient->storage->reference_counts));
}

NATIVE(void, collect, jobjectArray objects, jclass array_type) { collect_without(env, objects, array_type); }

NATIVE(void, retryAllocations, jboolean wanted) {
  if (!callback) {
    env->GetJavaVM(&vm);
    callback_class = static_cast<jclass>(env->NewGlobalRef(owner));
    callback = env->GetStaticMethodID(owner, "reclaim", "(IIJJ)Z");
  }
  reclaim::reclaimer = wanted ? reclaim_in_java : nullptr;
  reclaim::CudaGauge gauge{nullptr, cuda_allocator::allocated};
  void* allocator = cuda_allocator::object();
  if (allocator && bind(gauge.current_device, "libc10_cuda.so", "_ZN3c104cuda14current_deviceEv")) {
    wanted ? reclaim::patch(allocator, cuda_allocator::slot_count(), gauge) : reclaim::unpatch(allocator);
  }
}

NATIVE(void, setCeiling, jint device, jlong bytes) { reclaim::set_ceiling(device, bytes); }

NATIVE(void, lowerCeilingTo, jint device, jlong bytes) { reclaim::lower_ceiling_to(device, bytes); }

NATIVE(jlong, allocated, jint device) { return device == 0 ? cpu_counter::now() : cuda_allocator::allocated(device - 1); }

NATIVE(jboolean, lacksVirtualMemory) {
  constexpr int kVirtualMemory = 102, kFileDescriptorHandles = 103;
  auto count_devices = find_symbol<int (*)(int*)>("libcuda.so.1", "cuDeviceGetCount");
  auto attribute = find_symbol<int (*)(int*, int, int)>("libcuda.so.1", "cuDeviceGetAttribute");
  int devices = 0;
  if (!count_devices || !attribute || count_devices(&devices) != 0) return false;
  for (int device = 0; device < devices; device++) {
    for (int needed : {kVirtualMemory, kFileDescriptorHandles}) {
      int present = 1;
      if (attribute(&present, needed, device) == 0 && !present) return true;
    }
  }
  return false;
}

NATIVE(jboolean, configureCudaAllocator, jstring settings) try {
  auto configure = find_symbol<void (*)(const c10::String&)>(
      "libc10_cuda.so",
      "_ZN3c104cuda20CUDACachingAllocator20setAllocatorSettingsERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
  if (configure) configure(c10::String(Chars(env, settings)));
  return configure != nullptr;
} catch (...) {
  return false;
}

NATIVE(void, trimMalloc) {
  if (auto trim = find_symbol<int (*)(size_t)>("libc.so.6", "malloc_trim")) trim(0);
}

NATIVE(jboolean, connectScriptFiles) { return script_files::connect(); }

NATIVE(jlong, saveScript, jlong module, jobject out, jbyteArray chunk) try {
  jmethodID write = out ? env->GetMethodID(env->GetObjectClass(out), "write", "([BII)V") : nullptr;
  size_t room = out ? env->GetArrayLength(chunk) : 0;
  jlong total = 0;
  script_files::save(reinterpret_cast<void*>(module), [&](const void* bytes, size_t count) {
    // After an exception the rest is skipped, and Java gets the exception at the end.
    for (size_t at = 0; out && at < count && !env->ExceptionCheck(); at += room) {
      jsize length = std::min(room, count - at);
      env->SetByteArrayRegion(chunk, 0, length, static_cast<const jbyte*>(bytes) + at);
      env->CallVoidMethod(out, write, chunk, 0, length);
    }
    total += count;
    return count;
  });
  return total;
} catch (...) {
  return -1;
}

NATIVE(jlong, loadScript, jstring path, jint device, jboolean map_location, jclass error_class) try {
  c10::Device target{device == 0 ? c10::kCpu : c10::kCuda, static_cast<int8_t>(device - 1)};
  return reinterpret_cast<jlong>(script_files::load(Chars(env, path), target, map_location));
} catch (const std::exception& error) {
  env->ThrowNew(error_class, error.what());
  return 0;
}
