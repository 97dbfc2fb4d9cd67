#pragma once

#include <chrono>
#include <cstdint>

#include "support/descriptor.h"

namespace cuvee::cache {

// A lock on one byte of a file, against other threads and processes. The kernel frees it if its holder dies.
class FileLock {
 public:
  FileLock() = default;
  // Gives up after `patience`, since the holder may have been stopped, and at once on a file system without locks.
  FileLock(Descriptor file, std::int64_t position, std::chrono::milliseconds patience);
  FileLock(FileLock&&) = default;
  ~FileLock();

  const Descriptor& file() const { return file_; }
  bool timed_out() const { return timed_out_; }

 private:
  bool set(short type) const;

  Descriptor file_;
  std::int64_t position_ = 0;
  bool timed_out_ = false;
};

}  // namespace cuvee::cache
