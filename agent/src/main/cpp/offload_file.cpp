#include "offload_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace headroom {
namespace {

template <typename Transfer, typename Byte>
bool whole(Transfer transfer, int descriptor, Byte* data, int64_t bytes, int64_t offset) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count = transfer(descriptor, data + done, bytes - done, offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(0, count);
  }
  return true;
}

}  // namespace

void OffloadFile::name_after(const char* pattern) { std::snprintf(pattern_, sizeof pattern_, "%s", pattern); }

bool OffloadFile::open() {
  if (descriptor_ < 0) {
    char name[sizeof pattern_];
    descriptor_ = mkstemp(std::strcpy(name, pattern_));
    if (descriptor_ < 0) return false;
    unlink(name);
    fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
  }
  return true;
}

int64_t OffloadFile::write(const char* data, int64_t bytes, int64_t& room) {
  auto gap = std::find_if(gaps_.begin(), gaps_.end(), [&](const auto& each) {
    return each.second >= bytes || each.first + each.second == size_;
  });
  int64_t offset = gap == gaps_.end() ? size_ : gap->first;
  int64_t growth = std::max<int64_t>(0, offset + bytes - size_);
  if ((growth > 0 && growth > room) || !open() || !whole(pwrite, descriptor_, data, bytes, offset)) return kFailed;
  if (gap != gaps_.end()) {
    if (gap->second > bytes) gaps_.emplace(offset + bytes, gap->second - bytes);
    gaps_.erase(gap);
  }
  size_ += growth;
  room -= growth;
  return offset;
}

bool OffloadFile::read(char* data, int64_t bytes, int64_t offset) const {
  return whole(pread, descriptor_, data, bytes, offset);
}

void OffloadFile::release(int64_t offset, int64_t bytes) {
  auto gap = gaps_.emplace(offset, bytes).first;
  if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) --gap;
  for (auto next = std::next(gap); next != gaps_.end() && gap->first + gap->second == next->first;) {
    gap->second += next->second;
    next = gaps_.erase(next);
  }
}

}  // namespace headroom
