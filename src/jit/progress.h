#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace cuvee::jit {

// Whether a terminal of the kind that TERM names can.
bool moves_cursor();

// Tells a user at a terminal why the program stands still. Waits that follow each other closely count as one, since a
// first run is mostly many short ones. The text stands behind the cursor, and is gone when no one waits. Thread-safe.
class Progress {
 public:
  static constexpr std::chrono::milliseconds kDelay{2000};

  // It writes nothing, and starts no thread, unless `file` is a terminal.
  explicit Progress(int file, std::chrono::milliseconds delay = kDelay) : file_(file), delay_(delay) {}
  ~Progress();

  // For as long as a kernel is waited for.
  class Wait {
   public:
    explicit Wait(Progress& progress);
    Wait(const Wait&) = delete;
    ~Wait();

   private:
    Progress& progress_;
  };

 private:
  using Clock = std::chrono::steady_clock;

  void tick();

  // These need `mutex_`.
  void draw();
  bool write(std::string_view text) const;

  const int file_;
  const std::chrono::milliseconds delay_;

  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned waiting_ = 0;
  unsigned done_ = 0;
  Clock::time_point began_;
  Clock::time_point last_ended_ = Clock::time_point::min();
  bool is_shown_ = false;
  bool has_written_line_ = false;
  bool is_ending_ = false;
  std::jthread ticker_;  // last, so that it ends first
};

}  // namespace cuvee::jit
