// cure=offload over stand-ins for libtorch's tensors and for a GPU whose copies run only when their stream is waited for.
#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "check.h"
#include "saved_tensor.h"

using namespace headroom;
using offload::kOptimizerState;
using offload::kSavedForBackward;

namespace {

constexpr int64_t kAll = INT64_MAX;
constexpr int64_t kSize = 8192;

thread_local int8_t current_device;
thread_local int current_stream;
std::mutex streams_mutex;
std::deque<std::function<void()>> streams[2];

struct Storage : c10::StorageImpl {
  std::atomic<int64_t> version;
};

struct Memory final : c10::Allocator {
  explicit Memory(int8_t type) : type(type) {}
  c10::DataPtr allocate(size_t bytes) override {
    if (is_full) throw std::runtime_error("out of memory");
    void* block = std::malloc(bytes);
    return {block, std::free, block, type, type == c10::kCuda ? current_device : int8_t{-1}};
  }
  bool is_simple_data_ptr(const c10::DataPtr&) const override { return true; }
  c10::Deleter raw_deleter() const override { return std::free; }
  void copy_data(void*, const void*, size_t) const override {}
  int8_t type;
  bool is_full = false;
} cpu(c10::kCpu), gpu(c10::kCuda);

Storage* storage_of(const c10::Tensor& tensor) { return static_cast<Storage*>(const_cast<c10::StorageImpl*>(tensor.impl->storage)); }

uint32_t add_references(Storage* storage, int change) {
  return __atomic_add_fetch(reinterpret_cast<uint32_t*>(&storage->reference_counts), change, __ATOMIC_ACQ_REL);
}

OwnedTensor view_of(const c10::Tensor& tensor) {
  add_references(storage_of(tensor), 1);
  return OwnedTensor(new c10::TensorImpl{nullptr, 1, tensor.impl->storage});
}

char byte_of(int seed, int64_t at) { return seed + at + at / 251; }

OwnedTensor make(int device, int64_t bytes, int seed) {
  gpu_copy::OnDevice on_device(device - 1);
  Memory& memory = device ? gpu : cpu;
  auto* storage = new Storage{{nullptr, 1, memory.allocate(bytes), bytes, {}, &memory}, 0};
  for (int64_t at = 0; at < bytes; at++) static_cast<char*>(storage->data.data)[at] = byte_of(seed, at);
  return OwnedTensor(new c10::TensorImpl{nullptr, 1, storage});
}

bool has(const c10::Tensor& tensor, int device, int seed) {
  const Storage* storage = storage_of(tensor);
  for (int64_t at = 0; at < storage->bytes; at++) {
    if (static_cast<char*>(storage->data.data)[at] != byte_of(seed, at)) return false;
  }
  return storage->data.device_index == device - 1;
}

std::unique_ptr<SavedTensor> save(const c10::Tensor& tensor) {
  auto saved = std::make_unique<SavedTensor>();
  saved->pack(tensor);
  return saved;
}

bool throws(const std::function<void()>& action) try {
  return action(), false;
} catch (const std::runtime_error&) {
  return true;
}

void enqueue(gpu_copy::Stream stream, std::function<void()> work) {
  std::lock_guard<std::mutex> lock(streams_mutex);
  static_cast<decltype(&streams[0])>(stream)->push_back(work);
}

void stand_in() {
  torch.without_graph = view_of;
  torch.version = [](const c10::Tensor& tensor) { return storage_of(tensor)->version.load(); };
  torch.fail = [](const char*, const char*, uint32_t, const char* message) { throw std::runtime_error(message); };
  torch.delete_handle = [](c10::Tensor* handle) {
    if (Storage* storage = storage_of(*handle); add_references(storage, -1) == 0) {
      std::free(storage->data.context);
      delete storage;
    }
    delete handle->impl;
    delete handle;
    return 0;
  };
  gpu_copy::cuda.current_stream = [](int8_t) -> gpu_copy::Stream { return &streams[current_stream]; };
  gpu_copy::cuda.exchange_device = [](int8_t device) { return std::exchange(current_device, device); };
  gpu_copy::cuda.restore_device = [](int8_t device) { return current_device = device, 0; };
  gpu_copy::cuda.host_alloc = [](void** out, size_t bytes, unsigned) { return *out = std::malloc(bytes), 0; };
  gpu_copy::cuda.copy_async = [](void* to, const void* from, size_t bytes, int, gpu_copy::Stream stream) {
    return enqueue(stream, [=] { std::memcpy(to, from, bytes); }), 0;
  };
  gpu_copy::cuda.synchronize = [](gpu_copy::Stream stream) {
    std::lock_guard<std::mutex> lock(streams_mutex);
    for (auto* queue = static_cast<decltype(&streams[0])>(stream); !queue->empty(); queue->pop_front()) queue->front()();
    return 0;
  };
  offload::name_file_after("offload-XXXXXX");
}

void moves_the_oldest_that_only_autograd_holds(int device) {
  OwnedTensor held = make(device, kSize, 0);
  auto first = save(held), second = save(make(device, kSize, 1)), third = save(make(device, 2 * kSize, 2));
  CHECK(offload::move_out(device + 1, kSavedForBackward, kAll, kAll).bytes == 0);
  CHECK(offload::move_out(device, kSavedForBackward, 1, kAll).bytes == kSize);
  CHECK(has(held, device, 0) && offload::totals(device).away == kSize);
  OwnedTensor in_use = second->unpack();
  CHECK(offload::move_out(device, kSavedForBackward, kAll, kAll).bytes == 2 * kSize);
  CHECK(has(in_use, device, 1));
  third.reset();
  CHECK(offload::totals(device).away == 0);
}

void a_storage_that_is_saved_twice_moves_once() {
  OwnedTensor result = make(1, kSize, 3);
  auto first = save(result), second = save(view_of(result));
  result = OwnedTensor();
  CHECK(offload::move_out(1, kSavedForBackward, kAll, kAll).bytes == kSize);
  CHECK(has(second->unpack(), 1, 3));
  second.reset();
  CHECK(offload::move_out(1, kSavedForBackward, kAll, kAll).bytes == kSize);
  CHECK(has(first->unpack(), 1, 3));
}

void copies_wait_for_the_tensors_stream() {
  constexpr int64_t kSeveralChunks = (9 << 20) + 5;
  current_stream = 1;
  OwnedTensor result = make(2, kSeveralChunks, 4);
  char* data = static_cast<char*>(storage_of(result)->data.data);
  data[0]++;
  enqueue(&streams[1], [=] { data[0]--; });
  auto saved = save(result);
  current_stream = 0;
  auto on_another_stream = save(result);
  result = OwnedTensor();
  CHECK(offload::move_out(2, kSavedForBackward, kAll, kAll).bytes == 0);
  on_another_stream.reset();
  CHECK(offload::move_out(2, kSavedForBackward, kAll, kAll).bytes == kSeveralChunks);
  CHECK(has(saved->unpack(), 2, 4) && current_device == 0);
}

void stays_within_its_room(int device) {
  auto large = save(make(device, 1 << 20, 5));
  offload::Moved moved = offload::move_out(device, kSavedForBackward, kAll, kSize);
  CHECK(moved.bytes == 0 && moved.lacked_room && has(large->unpack(), device, 5));
}

void uses_the_files_room_again() {
  for (int round = 0; round < 3; round++) {
    int parts = round + 1;
    std::vector<std::unique_ptr<SavedTensor>> saved;
    for (int i = 0; i < parts; i++) saved.push_back(save(make(0, 60 * kSize / parts, i)));
    CHECK(offload::move_out(0, kSavedForBackward, kAll, round == 0 ? kAll : 0).bytes == 60 * kSize);
    for (int i = 0; i < parts; i++) CHECK(has(saved[i]->unpack(), 0, i));
  }
}

void loses_nothing_when_the_device_is_full() {
  auto saved = save(make(1, kSize, 6));
  offload::move_out(1, kSavedForBackward, kAll, kAll);
  gpu.is_full = true;
  CHECK(throws([&] { saved->unpack(); }));
  gpu.is_full = false;
  CHECK(has(saved->unpack(), 1, 6));
}

void refuses_what_was_changed_in_place() {
  OwnedTensor result = make(0, 16, 0);
  auto saved = save(result);
  storage_of(result)->version++;
  CHECK(throws([&] { saved->unpack(); }));
}

void moves_the_newest_state_first() {
  OwnedTensor older = make(1, kSize, 7), newer = make(1, 2 * kSize, 8);
  offload::Offer first(older, kOptimizerState), second(newer, kOptimizerState);
  CHECK(offload::move_out(1, kSavedForBackward, kAll, kAll).bytes == 0);
  CHECK(offload::move_out(1, kOptimizerState, 1, kAll).bytes == 2 * kSize);
  CHECK(has(second.bring_back(), 1, 8));
}

void every_byte_comes_back_while_threads_move_each_others() {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; thread++) {
    threads.emplace_back([thread] {
      std::mt19937 random(thread);
      for (int step = 0; step < 40; step++) {
        int device = random() % 3;
        std::vector<std::unique_ptr<SavedTensor>> saved;
        for (int i = 0; i < 6; i++) {
          OwnedTensor result = make(device, 4000 + random() % kSize, i);
          saved.push_back(save(result));
          saved.push_back(save(result));
          offload::move_out(random() % 3, kSavedForBackward, random() % (4 * kSize), kAll);
        }
        // Autograd's own threads may need one storage at the same time.
        std::thread other([&] { CHECK(has(saved[0]->unpack(), device, 0)); });
        for (int i = 11; i > 0; i--) {
          if (i == 1 || random() % 4) CHECK(has(saved[i]->unpack(), device, i / 2));
          saved[i].reset();
        }
        other.join();
      }
    });
  }
  for (auto& thread : threads) thread.join();
  for (int device = 0; device < 3; device++) CHECK(offload::totals(device).away == 0 && offload::totals(device).saved == 0);
}

}  // namespace

void offload_tests() {
  stand_in();
  for (int device : {0, 1}) {
    moves_the_oldest_that_only_autograd_holds(device);
    stays_within_its_room(device);
  }
  a_storage_that_is_saved_twice_moves_once();
  copies_wait_for_the_tensors_stream();
  uses_the_files_room_again();
  loses_nothing_when_the_device_is_full();
  refuses_what_was_changed_in_place();
  moves_the_newest_state_first();
  every_byte_comes_back_while_threads_move_each_others();
}
