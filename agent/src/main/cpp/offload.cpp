#include "offload.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

namespace headroom::offload {

// A storage's bytes while it is away. Each offer of the storage points here, until it notices that they are back.
struct Copy {
  c10::StorageImpl* storage;
  int device;
  int64_t bytes;
  char* host = nullptr;
  int64_t offset = 0;
  int offers = 0;
  bool is_away = true;
};

namespace {

constexpr int64_t kFewestBytes = 4096;
constexpr int64_t kFewestMappedBytes = 1 << 20;

// Held for whole copies, and never while allocating: the allocator may wait for a thread that is closing arrays.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

struct Locked {
  Locked() { pthread_mutex_lock(&mutex); }
  ~Locked() { pthread_mutex_unlock(&mutex); }
};

Offer* newest;
Totals counted[1 + c10::kMaxDevices];
int64_t saved_offers;

// Never destroyed, since other threads may run during the exit.
OffloadFile& file = *new OffloadFile;

int device_of(const c10::StorageImpl& storage) {
  return storage.data.device_type == c10::kCuda ? storage.data.device_index + 1 : 0;
}

class Timed {
 public:
  explicit Timed(int device) : total_(counted[device].nanos) { total_ -= now(); }
  ~Timed() { total_ += now(); }

 private:
  static int64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
  }
  int64_t& total_;
};

// malloc would keep the pages of large copies between steps, when the host may need them.
char* take_host_memory(int64_t bytes) {
  if (bytes < kFewestMappedBytes) return static_cast<char*>(std::malloc(bytes));
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, bytes, MADV_HUGEPAGE);  // Faults on small pages would take longer than the copy.
  return static_cast<char*>(pages);
}

void return_host_memory(const Copy& copy) {
  copy.bytes < kFewestMappedBytes ? std::free(copy.host) : void(munmap(copy.host, copy.bytes));
}

bool store(Copy& copy, gpu_copy::Stream stream, int64_t& room) {
  const char* data = static_cast<const char*>(copy.storage->data.data);
  if (copy.device == 0) return (copy.offset = file.write(data, copy.bytes, room)) != OffloadFile::kFailed;
  if (copy.bytes > room || !(copy.host = take_host_memory(copy.bytes))) return false;
  if (!gpu_copy::to_host(copy.host, data, copy.bytes, stream)) return return_host_memory(copy), false;
  room -= copy.bytes;
  return true;
}

bool load(const Copy& copy, char* data) {
  return copy.device == 0 ? file.read(data, copy.bytes, copy.offset)
                          : gpu_copy::to_device(data, copy.host, copy.bytes, gpu_copy::cuda.current_stream(copy.device - 1));
}

void discard(Copy& copy) {
  copy.device == 0 ? file.release(copy.offset, copy.bytes) : return_host_memory(copy);
  counted[copy.device].away -= copy.bytes;
  copy.is_away = false;
}

void let_go(Copy*& copy) {
  if (copy && --copy->offers == 0) {
    if (copy->is_away) discard(*copy);
    delete copy;
  }
  copy = nullptr;
}

// Frees a block that no storage has taken.
struct Block {
  c10::DataPtr memory;
  ~Block() {
    if (memory.context) memory.deleter(memory.context);
  }
};

}  // namespace

// One search for storages that can leave, under the lock.
class Mover {
 public:
  Mover() {
    for (Offer* offer = newest; offer; offer = offer->older_) {
      oldest_ = offer;
      if (offer->copy_ && !offer->copy_->is_away) let_go(offer->copy_);
      // Whoever else has the tensor may be giving it another storage.
      if (!offer->copy_ && references_to(offer->tensor_.impl) == 1) offers_of_[offer->tensor_.impl->storage].insert(offer);
    }
    for (const auto& [storage, offers] : offers_of_) {
      if (is_idle(storage, offers)) idle_.insert(offers.begin(), offers.end());
    }
  }

  Moved move(int device, Kind kind, int64_t wanted, int64_t room) {
    Moved moved{0, false};
    bool oldest_first = kind == kSavedForBackward;
    for (Offer* offer = oldest_first ? oldest_ : newest; offer && moved.bytes < wanted;
         offer = oldest_first ? offer->newer_ : offer->older_) {
      if (offer->copy_ || offer->kind_ != kind || !idle_.count(offer) || device_of(*offer->tensor_.impl->storage) != device) continue;
      bool left = move(*offer, device, room);
      moved.bytes += left ? offer->copy_->bytes : 0;
      moved.lacked_room |= !left;
    }
    return moved;
  }

 private:
  // A storage that two streams use stays, since the allocator would know of only one for its new block.
  static bool is_idle(const c10::StorageImpl* storage, const std::set<Offer*>& offers) {
    const Offer& first = **offers.begin();
    return offers.size() == references_to(storage) && Offer::is_worthwhile(first.tensor_) &&
           std::all_of(offers.begin(), offers.end(), [&](const Offer* each) { return each->stream_ == first.stream_; });
  }

  bool move(Offer& offer, int device, int64_t& room) {
    auto* storage = const_cast<c10::StorageImpl*>(offer.tensor_.impl->storage);
    Timed timed(device);
    Copy stored{storage, device, storage->bytes};
    if (!store(stored, offer.stream_, room)) return false;
    Copy* copy = new Copy(stored);
    for (Offer* each : offers_of_[storage]) (each->copy_ = copy)->offers++;
    counted[device].away += copy->bytes;
    Block vacated{storage->data};
    storage->data.data = storage->data.context = nullptr;
    return true;
  }

  Offer* oldest_ = nullptr;
  std::map<const c10::StorageImpl*, std::set<Offer*>> offers_of_;
  std::set<Offer*> idle_;
};

// Only a plain block of an allocator's can be replaced by another.
bool Offer::is_worthwhile(const c10::Tensor& tensor) {
  const c10::StorageImpl* storage = tensor.impl->storage;
  return storage && storage->bytes >= kFewestBytes && storage->allocator && storage->data.data &&
         storage->data.data == storage->data.context && storage->data.device_type <= c10::kCuda;
}

Offer::Offer(const c10::Tensor& tensor, Kind kind) : tensor_(tensor), kind_(kind) {
  if (int device = device_of(*tensor.impl->storage)) stream_ = gpu_copy::cuda.current_stream(device - 1);
  Locked locked;
  older_ = std::exchange(newest, this);
  if (older_) older_->newer_ = this;
  saved_offers += kind == kSavedForBackward;
}

Offer::~Offer() {
  Locked locked;
  (newer_ ? newer_->older_ : newest) = older_;
  if (older_) older_->newer_ = newer_;
  saved_offers -= kind_ == kSavedForBackward;
  let_go(copy_);
}

OwnedTensor Offer::bring_back() {
  OwnedTensor in_use;
  Copy wanted;
  {
    Locked locked;
    in_use = torch.without_graph(tensor_);
    if (!copy_ || !copy_->is_away) return in_use;
    wanted = *copy_;
  }
  gpu_copy::OnDevice on_device(wanted.device - 1);
  Block block{wanted.storage->allocator->allocate(wanted.bytes)};
  Locked locked;
  if (copy_ && copy_->is_away) {
    Timed timed(wanted.device);
    if (!load(*copy_, static_cast<char*>(block.memory.data))) {
      torch.fail(__func__, __FILE__, __LINE__, "Headroom's cure=offload could not read back a tensor that it had moved");
    }
    std::swap(wanted.storage->data, block.memory);
    discard(*copy_);
  }
  return in_use;
}

Moved move_out(int device, Kind kind, int64_t wanted, int64_t room) {
  gpu_copy::OnDevice on_device(device - 1);
  Locked locked;
  return Mover().move(device, kind, wanted, room);
}

Totals totals(int device) {
  Locked locked;
  return {counted[device].away, counted[device].nanos, saved_offers};
}

void name_file_after(const char* pattern) {
  Locked locked;
  file.name_after(pattern);
}

}  // namespace headroom::offload
