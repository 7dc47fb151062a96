#include "cpu_counter.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "block_table.h"
#include "event_log.h"
#include "reclaim.h"
#include "small_blocks.h"

namespace headroom::cpu_counter {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

SmallBlocks small_blocks;
BlockTable other_blocks;
BlockTable foreign_blocks;
std::atomic<int64_t> live, peak, low, foreign;
c10::Allocator* inner;
c10::Deleter inner_deleter;

// A peak is known when a free follows it and a low when an allocation does, so a steady climb or fall writes neither.
void count(const void* address, int64_t change) {
  if (change == 0) return;
  int64_t before = live.fetch_add(change, kRelaxed);
  std::atomic<int64_t>& extreme = change < 0 ? peak : low;
  int64_t seen = extreme.load(kRelaxed);
  while ((change < 0 ? before > seen : before < seen) && !extreme.compare_exchange_weak(seen, before, kRelaxed)) {
  }
  event_log::record(0, address, change);
}

void note(const void* address, size_t bytes) {
  int64_t ended_unseen = small_blocks.take(address);
  count(address, (small_blocks.put(address, bytes) ? bytes : other_blocks.replace(address, bytes)) - ended_unseen);
}

void forget(const void* address) {
  int64_t bytes = small_blocks.take(address);
  if (!bytes) bytes = other_blocks.drop_reference(address);
  count(address, -bytes);
  reclaim::freed_on_cpu(bytes);
}

// Blocks from before the wrapper arrive here too, through raw_deleter().
void count_and_delete(void* address) {
  if (address) forget(address);
  inner_deleter(address);
}

struct CountingAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    reclaim::Request request{0, bytes, nullptr};
    reclaim::approach(request, now());
    c10::DataPtr block = reclaim::with_retries([&] { return inner->allocate(bytes); }, [&] { return request; });
    if (block.context && block.deleter == inner_deleter) {
      note(block.context, bytes);
      block.deleter = count_and_delete;
    }
    return block;
  }

  bool is_simple_data_ptr(const c10::DataPtr& block) const override { return inner->is_simple_data_ptr(block); }

  c10::Deleter raw_deleter() const override { return count_and_delete; }

  void copy_data(void* to, const void* from, size_t bytes) const override { inner->copy_data(to, from, bytes); }
};

// Raw bytes, so that no destructor runs at exit while other threads still allocate.
alignas(CountingAllocator) char wrapper[sizeof(CountingAllocator)];

}  // namespace

c10::Allocator* wrap(c10::Allocator* original) {
  if (!inner && original->raw_deleter()) {
    inner = original;
    inner_deleter = original->raw_deleter();
    new (wrapper) CountingAllocator;
  }
  return inner == original ? std::launder(reinterpret_cast<CountingAllocator*>(wrapper)) : nullptr;
}

bool allocated(const c10::DataPtr& block) { return block.deleter == count_and_delete; }

void adopt(const void* address, int64_t bytes) {
  int64_t change = foreign_blocks.add_reference(address, bytes);
  foreign.fetch_add(change, kRelaxed);
  count(address, change);
}

void release(const void* address) {
  int64_t change = -foreign_blocks.drop_reference(address);
  foreign.fetch_add(change, kRelaxed);
  count(address, change);
}

int64_t now() { return live.load(kRelaxed); }

Reading read() {
  int64_t now = live.load(kRelaxed);
  return {now, std::max(now, peak.exchange(now, kRelaxed)), std::min(now, low.exchange(now, kRelaxed)),
          foreign.load(kRelaxed)};
}

}  // namespace headroom::cpu_counter
