// The sizes of most live blocks, one word each and without a lock. An address has one slot that it may take, and a
// block that finds it taken, or is too large, goes to the BlockTable.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace headroom {

// Only a block's owner asks about its address, so only the claiming of a free slot can race.
class SmallBlocks {
 public:
  bool put(const void* block, size_t bytes) {
    uint64_t free = 0;
    return fits(block) && bytes - 1 < kSizeMask &&
           slot_of(block).compare_exchange_strong(free, key_of(block) | bytes, std::memory_order_relaxed);
  }

  // Forgets the block, and returns its bytes, or 0 if it was not here.
  int64_t take(const void* block) {
    std::atomic<uint64_t>& slot = slot_of(block);
    uint64_t word = slot.load(std::memory_order_relaxed);
    if ((word & ~kSizeMask) != key_of(block) || !fits(block)) return 0;
    slot.store(0, std::memory_order_relaxed);
    return word & kSizeMask;
  }

 private:
  static constexpr size_t kSlots = 4096;

  // An address has 48 bits, of which the lowest 4 are zero. That leaves 20 for the size.
  static constexpr uint64_t kAddressMask = 0xFFFF'FFFF'FFF0;
  static constexpr uint64_t kSizeMask = 0xF'FFFF;

  static uint64_t bits_of(const void* block) { return reinterpret_cast<uintptr_t>(block); }
  static bool fits(const void* block) { return block && (bits_of(block) & ~kAddressMask) == 0; }
  static uint64_t key_of(const void* block) { return bits_of(block) << 16; }

  // Neighbours in the heap share a cache line here. libtorch aligns its blocks to 64 bytes.
  std::atomic<uint64_t>& slot_of(const void* block) {
    return slots_[((bits_of(block) >> 6) + (bits_of(block) >> 18) * 67) % kSlots];
  }

  std::atomic<uint64_t> slots_[kSlots] = {};
};

}  // namespace headroom
