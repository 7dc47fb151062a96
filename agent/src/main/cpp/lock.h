#pragma once

#include <sched.h>

#include <atomic>

namespace headroom {

// Guards a few instructions. It costs one atomic operation where a pthread mutex costs two, on every allocation.
using SpinFlag = std::atomic<bool>;

class Lock {
 public:
  explicit Lock(SpinFlag& flag) : flag_(flag) {
    while (flag_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  ~Lock() { flag_.store(false, std::memory_order_release); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  SpinFlag& flag_;
};

}  // namespace headroom
