// The sizes of the latest blocks, one word each and without a lock. An address has one slot. A block that is too large
// for it, or has stayed until another wants its slot, goes to the BlockTable, so what is idle never slows what is not.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "block_table.h"

namespace headroom {

class SmallBlocks {
 public:
  // Returns false if the block has to be noted in `others`.
  bool put(const void* block, size_t bytes, BlockTable& others) {
    if (!fits(block) || bytes - 1 >= kSizeMask) return false;
    std::atomic<uint64_t>& slot = slot_of(block);
    uint64_t word = slot.load(std::memory_order_relaxed);
    auto take_slot = [&] { return slot.compare_exchange_strong(word, key_of(block) | bytes); };
    return word == 0 ? take_slot() : others.take_over(block_of(word), word & kSizeMask, take_slot);
  }

  // Forgets the block, and returns its bytes, or 0 if it is not here.
  int64_t take(const void* block) {
    std::atomic<uint64_t>& slot = slot_of(block);
    uint64_t word = slot.load(std::memory_order_acquire);
    bool is_here = (word & ~kSizeMask) == key_of(block) && fits(block);
    return is_here && slot.compare_exchange_strong(word, 0) ? word & kSizeMask : 0;
  }

 private:
  static constexpr size_t kSlots = 4096;

  // An address has 48 bits, of which the lowest 4 are zero. That leaves 20 for the size.
  static constexpr uint64_t kAddressMask = 0xFFFF'FFFF'FFF0;
  static constexpr uint64_t kSizeMask = 0xF'FFFF;

  static uint64_t bits_of(const void* block) { return reinterpret_cast<uintptr_t>(block); }
  static bool fits(const void* block) { return block && (bits_of(block) & ~kAddressMask) == 0; }
  static uint64_t key_of(const void* block) { return bits_of(block) << 16; }
  static const void* block_of(uint64_t word) { return reinterpret_cast<const void*>(word >> 16 & kAddressMask); }

  // Neighbours in the heap share a cache line here. libtorch aligns its blocks to 64 bytes.
  std::atomic<uint64_t>& slot_of(const void* block) {
    return slots_[((bits_of(block) >> 6) + (bits_of(block) >> 18) * 67) % kSlots];
  }

  std::atomic<uint64_t> slots_[kSlots] = {};
};

}  // namespace headroom
