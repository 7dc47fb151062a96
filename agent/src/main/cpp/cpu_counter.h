// Counts the bytes of CPU tensors: those from libtorch's allocator, which it wraps, and those that it is told about.
#pragma once

#include "c10.h"

namespace headroom::cpu_counter {

struct Reading {
  int64_t live;
  int64_t peak;     // since the previous reading
  int64_t low;      // since the previous reading
  int64_t foreign;  // the part of `live` that was adopted
};

// Returns an allocator that counts, and leaves the allocating to `original`. Returns null if `original` cannot free
// a block by its address alone.
c10::Allocator* wrap(c10::Allocator* original);

// Whether the block came from the allocator that wrap() returned.
bool allocated(const c10::DataPtr& block);

// Counts a block that came from elsewhere, such as a direct buffer, once however often it is adopted.
void adopt(const void* address, int64_t bytes);
void release(const void* address);

int64_t now();

// One thread at a time.
Reading read();

}  // namespace headroom::cpu_counter
