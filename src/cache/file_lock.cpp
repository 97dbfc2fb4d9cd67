#include "cache/file_lock.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <thread>

namespace cuvee::cache {

using namespace std::chrono_literals;

FileLock::FileLock(Descriptor file, std::int64_t position, std::chrono::milliseconds patience)
    : file_(std::move(file)), position_(position) {
  // The kernel's own wait has no time limit, short of a signal, and signals belong to the program.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 200us; file_ && !set(F_WRLCK) && (errno == EAGAIN || errno == EACCES);) {
    timed_out_ = std::chrono::steady_clock::now() >= deadline;
    if (timed_out_) break;
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, 20'000us);
  }
}

// Closing would not do: a child that was forked meanwhile shares the lock.
FileLock::~FileLock() {
  if (file_) set(F_UNLCK);
}

bool FileLock::set(short type) const {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = position_, .l_len = 1};
  return fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

}  // namespace cuvee::cache
