// Finds symbols in libraries that DJL has loaded. Their symbols are not global, so each library is opened by name.
#pragma once

#include <dlfcn.h>

// Binds to the oldest versions, so that a probe built on a new glibc loads on an old one.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#elif defined(__x86_64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.2.5\n.symver dlsym,dlsym@GLIBC_2.2.5\n.symver dladdr,dladdr@GLIBC_2.2.5");
#elif defined(__aarch64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.17\n.symver dlsym,dlsym@GLIBC_2.17\n.symver dladdr,dladdr@GLIBC_2.17");
#endif

namespace headroom {

template <typename Pointer = void*>
Pointer find_symbol(const char* library, const char* name, int flags = RTLD_NOLOAD) {
  void* handle = dlopen(library, RTLD_LAZY | flags);
  return reinterpret_cast<Pointer>(handle ? dlsym(handle, name) : nullptr);
}

template <typename Pointer>
bool bind(Pointer& function, const char* library, const char* name) {
  return (function = find_symbol<Pointer>(library, name));
}

}  // namespace headroom
