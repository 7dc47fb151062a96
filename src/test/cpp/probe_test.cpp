// The probe's own tests, over an allocator that stands in for libtorch's. JarIT runs them under the sanitizers.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "block_table.h"
#include "check.h"
#include "cpu_counter.h"
#include "cuda_peak.h"
#include "event_log.h"
#include "loans.h"
#include "reclaim.h"
#include "workspaces.h"

using namespace headroom;

namespace {

struct Malloc final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes > size_t{1} << 40) throw std::length_error("too large");
    void* block = bytes ? std::malloc(bytes) : nullptr;
    return {block, std::free, block, c10::kCpu, -1};
  }
  bool is_simple_data_ptr(const c10::DataPtr& block) const override { return block.data == block.context; }
  c10::Deleter raw_deleter() const override { return std::free; }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }
} original;

c10::Allocator* counting;
BlockTable table;

void dispose(const c10::DataPtr& block) { block.deleter(block.context); }

void table_agrees_with_a_map() {
  std::map<const void*, std::pair<int64_t, int>> expected;
  std::mt19937 random(1);
  for (int i = 0; i < 300'000; i++) {
    const void* address = reinterpret_cast<void*>(uintptr_t{64} * (1 + random() % 20'000));
    auto& [bytes, references] = expected[address];
    if (random() % 2) {
      int64_t size = 1 + random() % 999;
      CHECK(table.add_reference(address, size) == (references++ == 0 ? bytes = size : 0));
    } else {
      CHECK(table.drop_reference(address) == (references > 0 && --references == 0 ? bytes : 0));
    }
  }
}

void counts_live_peak_and_low() {
  c10::DataPtr kept = counting->allocate(1001);
  cpu_counter::read();
  dispose(counting->allocate(50'003));
  dispose(counting->allocate(0));
  dispose(kept);
  kept = counting->allocate(7);
  cpu_counter::Reading reading = cpu_counter::read();
  CHECK(reading.live == 7 && reading.peak == 51'004 && reading.low == 0);
  CHECK(cpu_counter::allocated(kept) && counting->is_simple_data_ptr(kept));
  dispose(kept);
}

// More blocks than the small ones have slots, and sizes on both sides of what a slot holds.
void counts_blocks_wherever_they_are_noted() {
  std::vector<c10::DataPtr> blocks;
  int64_t total = 0;
  for (size_t i = 0; i < 20'000; i++) {
    size_t bytes = i < 5 ? (1 << 20) - 2 + i : 1 + i % 300;
    blocks.push_back(counting->allocate(bytes));
    total += bytes;
  }
  CHECK(cpu_counter::read().live == total);
  for (const c10::DataPtr& block : blocks) dispose(block);
  cpu_counter::Reading reading = cpu_counter::read();
  CHECK(reading.live == 0 && reading.peak == total && reading.low == 0);
}

void frees_blocks_from_before_it_was_there() {
  counting->raw_deleter()(original.allocate(100).context);
  CHECK(cpu_counter::read().live == 0);
}

void counts_a_shared_buffer_once() {
  char buffer[300] = {};
  cpu_counter::adopt(buffer, sizeof buffer);
  cpu_counter::adopt(buffer, sizeof buffer);
  cpu_counter::release(buffer);
  CHECK(cpu_counter::read().foreign == 300);
  cpu_counter::release(buffer);
  CHECK(cpu_counter::read().live == 0);
}

void lets_exceptions_through() try {
  counting->allocate(size_t{1} << 50);
  CHECK(false);
} catch (const std::length_error&) {
  CHECK(cpu_counter::read().peak == 0);
}

void logs_no_more_events_than_asked() {
  event_log::start(1, 3);
  dispose(counting->allocate(11));
  CHECK(event_log::label(1, 0, 5, false) == 2);
  dispose(counting->allocate(22));
  event_log::Event events[8];
  CHECK(event_log::stop(1, events, 8) == 3);
  CHECK(events[0].bytes == 11 && events[1].bytes == -11 && events[1].label == 5 && events[2].label == -1);
}

void balances_when_threads_free_each_others_blocks() {
  std::atomic<void*> exchange[64] = {};
  std::atomic<int> running{4};
  std::vector<std::thread> threads;
  for (int seed = running; seed > 0; seed--) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 50'000; i++) {
        counting->raw_deleter()(exchange[random() % 64].exchange(counting->allocate(1 + random() % 500).context));
      }
      running--;
    });
  }
  while (running > 0) {
    event_log::Event events[100];
    event_log::start(1, 100);
    CHECK(cpu_counter::read().low >= 0);
    event_log::label(1, 0, 1, true);
    event_log::stop(1, events, 100);
  }
  for (std::thread& thread : threads) thread.join();
  for (auto& block : exchange) counting->raw_deleter()(block);
  CHECK(cpu_counter::read().live == 0);
}

void reports_each_ended_loan_once() {
  char memory[1], other[1];
  c10::DataPtr owned = counting->allocate(8), borrowed{memory, nullptr, nullptr, c10::kCpu, -1};
  CHECK(!loans::begin(owned, owned.data, 1) && !loans::begin(borrowed, other, 1) && loans::id_of(owned) == 0);
  dispose(owned);

  constexpr int64_t kEach = 20'000;
  std::vector<std::thread> threads;
  for (int64_t first : {int64_t{1}, kEach + 1}) {
    threads.emplace_back([=] {
      for (int64_t id = first; id < first + kEach; id++) {
        c10::DataPtr block = borrowed;
        CHECK(loans::begin(block, block.data, id) && loans::id_of(block) == id && !loans::begin(block, block.data, 1));
        dispose(block);
      }
    });
  }
  std::vector<bool> seen(2 * kEach + 1);
  for (int64_t left = 2 * kEach; left > 0;) {
    if (int64_t id = loans::take_ended()) {
      CHECK(!seen[id]);
      seen[id] = true;
      left--;
    }
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(loans::take_ended() == 0);
}

int reclaims, failures_left;
const char* failure = "CUDA out of memory";

void* fail_or_give(void* self, size_t) { return failures_left-- > 0 ? throw std::runtime_error(failure) : self; }

void retries_while_it_is_worthwhile() {
  constexpr int kSlots = 34;  // AddressSanitizer fails a read beyond them.
  void* vtable[2 + kSlots] = {};
  vtable[2 + 6] = reinterpret_cast<void*>(fail_or_give);
  void** object = vtable + 2;
  auto survives = [&](int failures) {
    reclaims = 0, failures_left = failures;
    try {
      return reinterpret_cast<void* (*)(void*, size_t)>(object[6])(&object, 1) == &object;
    } catch (const std::runtime_error&) {
      return false;
    }
  };
  reclaim::reclaimer = [](int failures, const reclaim::Request&) { return ++reclaims && failures <= 2; };
  reclaim::patch(&object, kSlots, {[] { return int8_t{0}; }, [](int8_t) { return int64_t{0}; }});
  CHECK(survives(0) && reclaims == 0);
  CHECK(survives(2) && reclaims == 2);
  CHECK(!survives(3) && reclaims == 3);
  failure = "illegal address";
  CHECK(!survives(1) && reclaims == 0);
  reclaim::unpatch(&object);
  CHECK(object == vtable + 2);

  reclaim::set_ceiling(0, cpu_counter::now() + 100);
  dispose(counting->allocate(100));
  CHECK(reclaims == 0);
  dispose(counting->allocate(101));
  CHECK(reclaims == 1);

  // Freed pages are not taken to have gone back, so a program that stays level is asked too.
  reclaim::set_ceiling(0, cpu_counter::now() + (5 << 20));
  for (int i = 0; i < 6; i++) dispose(counting->allocate(1 << 20));
  CHECK(reclaims == 2);

  // A level that could not be helped is no excuse for the next step's climb.
  reclaim::reclaimer = [](int, const reclaim::Request&) { return ++reclaims, false; };
  reclaim::set_ceiling(0, 0);
  for (int step = 1; step <= 3; step++) {
    dispose(counting->allocate(8 << 20));
    dispose(counting->allocate(16));
    CHECK(reclaims == 2 + step);
  }
}

// The CUDA allocator's counters, as it keeps them.
struct Gpu {
  bool tells_of_frees;
  c10::DeviceStats stats = {};
  CudaPeak peak = {};

  void spike(int64_t bytes) {
    change(bytes);
    if (tells_of_frees) peak.before_free(stats);
    change(-bytes);
  }
  void change(int64_t bytes) {
    c10::Stat& allocated = stats.allocated_bytes.all;
    stats.active_bytes.all.current = allocated.current += bytes;
    allocated.peak = std::max(allocated.peak, allocated.current);
  }
  void reset_peak() { stats.allocated_bytes.all.peak = stats.allocated_bytes.all.current; }
  int64_t read() { return peak.take(stats.allocated_bytes.all); }
};

void finds_each_peak_whoever_resets_the_allocators() {
  Gpu gpu{true};
  gpu.change(10);
  gpu.spike(500);
  CHECK(gpu.read() == 510 && gpu.read() == 10);
  gpu.spike(70);
  CHECK(gpu.read() == 80);
  gpu.spike(90);
  gpu.reset_peak();
  gpu.spike(5);
  CHECK(gpu.read() == 100 && gpu.read() == 10);
}

void without_frees_finds_only_the_peaks_that_the_allocator_shows() {
  Gpu gpu{false};
  gpu.change(10);
  gpu.spike(500);
  CHECK(gpu.read() == 510);
  gpu.spike(70);
  CHECK(gpu.read() == 10);
  gpu.reset_peak();
  gpu.spike(5);
  CHECK(gpu.read() == 15);
  gpu.change(-10);
  CHECK(gpu.read() == 10 && gpu.read() == 0);
}

void finds_one_workspace_for_each_thread_and_stream() {
  constexpr int64_t kMib = 1 << 20, kAmpere = 8'519'680;
  static Workspaces found;
  char stream;
  found.configure(nullptr, nullptr);
  // An operation's result, the workspace, and a tensor that a graph keeps.
  for (uintptr_t address : {1, 2, 3}) found.allocated(0, address, nullptr, 32 * kMib);
  found.rule_out(1, 32 * kMib);
  found.allocated(0, 4, nullptr, 5 * kMib);
  CHECK(found.on(0).bytes == 32 * kMib && found.contains(2) && !found.contains(1) && !found.contains(3));

  std::thread([&] { found.allocated(0, 5, nullptr, 32 * kMib); }).join();
  found.allocated(0, 6, &stream, 32 * kMib);
  found.allocated(0, 7, &stream, kMib);
  Workspaces::Totals totals = found.on(0);
  CHECK(totals.bytes == 97 * kMib && totals.bytes_on_streams == 33 * kMib && totals.streams == 1);

  found.allocated(1, 8, nullptr, 32 * kMib);
  found.allocated(1, 9, nullptr, kAmpere);
  CHECK(found.on(1).bytes == kAmpere && found.on(0).bytes == 97 * kMib);
}

void takes_the_size_of_a_workspace_from_the_settings() {
  static Workspaces found;
  found.configure(":16:8:4:2", "64");
  found.allocated(0, 1, nullptr, 32 << 20);
  found.allocated(0, 2, nullptr, 136 << 10);
  found.allocated(0, 3, nullptr, 64 << 10);
  CHECK(found.on(0).bytes == 200 << 10);
  found.rule_out(2, 136 << 10);
  found.rule_out(3, 64 << 10);
  CHECK(found.on(0).bytes == 0);
}

}  // namespace

void offload_tests();

int main() {
  counting = cpu_counter::wrap(&original);
  table_agrees_with_a_map();
  counts_live_peak_and_low();
  counts_blocks_wherever_they_are_noted();
  frees_blocks_from_before_it_was_there();
  counts_a_shared_buffer_once();
  lets_exceptions_through();
  logs_no_more_events_than_asked();
  balances_when_threads_free_each_others_blocks();
  reports_each_ended_loan_once();
  retries_while_it_is_worthwhile();
  finds_each_peak_whoever_resets_the_allocators();
  without_frees_finds_only_the_peaks_that_the_allocator_shows();
  finds_one_workspace_for_each_thread_and_stream();
  takes_the_size_of_a_workspace_from_the_settings();
  offload_tests();
  std::puts("RESULT passed");
}
