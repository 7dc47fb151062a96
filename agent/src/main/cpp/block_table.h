// The sizes of live blocks, by address. A header inside each block would be simpler, but libtorch's profiler would
// count it, and blocks from before a live attach would lack it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lock.h"

namespace headroom {

// Never destroyed: libtorch frees tensors while the process exits.
class BlockTable {
 public:
  // Returns the bytes that became live: 0 if the block only gained a reference, or if there was no memory to note it.
  int64_t add_reference(const void* address, int64_t bytes);

  // Returns the bytes that the last reference kept live, else 0. Unknown addresses are ignored.
  int64_t drop_reference(const void* address);

  // Notes a new block in place of any whose end went unseen. Returns the change in live bytes.
  int64_t replace(const void* address, int64_t bytes);

 private:
  struct Slot {
    const void* address;
    int64_t bytes;
    int64_t references;
  };

  // Open addressing with linear probing, at most half full.
  struct alignas(64) Shard {
    SpinFlag locked{false};
    Slot* slots = nullptr;
    size_t capacity = 0;
    size_t size = 0;

    Slot& probe(const void* address) const;
    Slot* claim(const void* address);
    bool grow();
    void erase(Slot& slot);
  };

  Shard& shard_of(const void* address);

  Shard shards_[64];
};

}  // namespace headroom
