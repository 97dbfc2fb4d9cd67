#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace cuvee::commands {

// How far a long task is, and the time left, on standard error. A terminal gets one line that is drawn again and erased
// at the end, and a file gets a line now and then. Thread-safe.
class ProgressBar {
 public:
  // Steps differ in `weight`, a guess at their cost in any unit.
  ProgressBar(std::string unit, std::size_t steps, std::uint64_t weight);
  ~ProgressBar();

  void advance(std::uint64_t weight);

  // Logs an error, on a line of its own.
  void report(const std::string& error);

 private:
  void tick();

  // These need `mutex_`.
  void draw();
  void erase();

  const std::string unit_;
  const std::size_t steps_;
  const std::uint64_t weight_;
  const bool redraws_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t steps_done_ = 0;
  std::uint64_t weight_done_ = 0;
  bool is_shown_ = false;
  bool is_ending_ = false;
  std::jthread ticker_;  // last, so that it ends first
};

}  // namespace cuvee::commands
