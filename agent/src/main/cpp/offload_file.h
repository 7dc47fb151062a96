// The file that CPU tensors are moved to. It has no name, so only this process can read it and a kill leaves nothing.
#pragma once

#include <cstdint>
#include <map>

namespace headroom {

// One thread at a time.
class OffloadFile {
 public:
  static constexpr int64_t kFailed = -1;

  // The file is made with the first write, from this pattern for mkstemp. The caller's copy is not needed afterwards.
  void name_after(const char* pattern);

  // Returns where the bytes went. What the file has to grow by is taken from `room`, and it fails if that is too little.
  int64_t write(const char* data, int64_t bytes, int64_t& room);

  bool read(char* data, int64_t bytes, int64_t offset) const;

  // Later writes use the range again.
  void release(int64_t offset, int64_t bytes);

 private:
  bool open();

  char pattern_[4096] = "";
  int descriptor_ = -1;
  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_;  // their lengths, by their offsets
};

}  // namespace headroom
