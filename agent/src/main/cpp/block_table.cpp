#include "block_table.h"

#include <cstdlib>

namespace headroom {
namespace {

uint64_t hash(const void* address) { return reinterpret_cast<uintptr_t>(address) * 0x9E3779B97F4A7C15ULL; }

size_t home(const void* address, size_t capacity) { return (hash(address) >> 28) & (capacity - 1); }

}  // namespace

int64_t BlockTable::add_reference(const void* address, int64_t bytes) {
  Shard& shard = shard_of(address);
  Lock lock(shard.locked);
  Slot* slot = shard.claim(address);
  if (!slot || slot->references++ > 0) return 0;
  return slot->bytes = bytes;
}

int64_t BlockTable::drop_reference(const void* address) {
  Shard& shard = shard_of(address);
  Lock lock(shard.locked);
  if (shard.size == 0) return 0;
  Slot& slot = shard.probe(address);
  if (!slot.address || --slot.references > 0) return 0;
  int64_t bytes = slot.bytes;
  shard.erase(slot);
  return bytes;
}

int64_t BlockTable::replace(const void* address, int64_t bytes) {
  Shard& shard = shard_of(address);
  Lock lock(shard.locked);
  Slot* slot = shard.claim(address);
  if (!slot) return 0;
  int64_t change = bytes - slot->bytes;
  *slot = {address, bytes, 1};
  return change;
}

BlockTable::Shard& BlockTable::shard_of(const void* address) { return shards_[hash(address) >> 58]; }

BlockTable::Slot& BlockTable::Shard::probe(const void* address) const {
  size_t index = home(address, capacity);
  while (slots[index].address && slots[index].address != address) index = (index + 1) & (capacity - 1);
  return slots[index];
}

BlockTable::Slot* BlockTable::Shard::claim(const void* address) {
  if (2 * size >= capacity && !grow()) return nullptr;
  Slot& slot = probe(address);
  if (!slot.address) {
    slot.address = address;
    size++;
  }
  return &slot;
}

bool BlockTable::Shard::grow() {
  size_t old_capacity = capacity;
  size_t new_capacity = old_capacity ? 2 * old_capacity : 32;
  Slot* old_slots = slots;
  auto* new_slots = static_cast<Slot*>(calloc(new_capacity, sizeof(Slot)));
  if (!new_slots) return false;
  slots = new_slots;
  capacity = new_capacity;
  for (size_t i = 0; i < old_capacity; i++) {
    if (old_slots[i].address) probe(old_slots[i].address) = old_slots[i];
  }
  free(old_slots);
  return true;
}

// Pulls later slots of the same run into the gap, so that no search stops short of them.
void BlockTable::Shard::erase(Slot& slot) {
  size_t mask = capacity - 1;
  size_t gap = &slot - slots;
  for (size_t next = (gap + 1) & mask; slots[next].address; next = (next + 1) & mask) {
    if (((next - home(slots[next].address, capacity)) & mask) >= ((next - gap) & mask)) {
      slots[gap] = slots[next];
      gap = next;
    }
  }
  slots[gap] = {};
  size--;
}

}  // namespace headroom
