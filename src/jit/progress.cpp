#include "jit/progress.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "support/blocked_signals.h"
#include "support/format.h"
#include "support/log.h"

namespace cuvee::jit {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 250ms;
constexpr auto kLongestGap = 500ms;

constexpr std::string_view kEraseRest = "\033[K";
// The program may be in the middle of a line. So the cursor goes back to where it was, and the text does not wrap.
constexpr std::string_view kBefore = "\0337\033[?7l";
constexpr std::string_view kAfter = "\033[K\033[?7h\0338";

}  // namespace

bool moves_cursor() {
  const char* terminal = std::getenv("TERM");
  return terminal != nullptr && *terminal != 0 && terminal != std::string_view("dumb");
}

Progress::~Progress() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
}

Progress::Wait::Wait(Progress& progress) : progress_(progress) {
  const std::lock_guard lock(progress.mutex_);
  if (!progress.ticker_.joinable() && isatty(progress.file_) != 0 && log::enabled(log::Level::warn)) {
    const BlockedSignals blocked;
    progress.ticker_ = std::jthread([&progress] { progress.tick(); });
  }
  if (progress.waiting_++ == 0 && Clock::now() - kLongestGap > progress.last_ended_) {
    progress.began_ = Clock::now();
    progress.done_ = 0;
  }
  progress.changed_.notify_all();
}

Progress::Wait::~Wait() {
  const std::lock_guard lock(progress_.mutex_);
  ++progress_.done_;
  progress_.last_ended_ = Clock::now();
  if (--progress_.waiting_ == 0 && std::exchange(progress_.is_shown_, false)) progress_.write(kEraseRest);
}

void Progress::tick() {
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    if (waiting_ == 0) {
      changed_.wait(lock);
    } else {
      if (Clock::now() - began_ >= delay_) draw();
      changed_.wait_for(lock, kTick);
    }
  }
}

void Progress::draw() {
  constexpr std::string_view kText = "cuvee: compiling kernels";
  if (moves_cursor()) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(Clock::now() - began_).count();
    is_shown_ |= write(cuvee::format("{}{}: {} done in {} s{}", kBefore, kText, done_, seconds, kAfter));
  } else if (!has_written_line_) {
    has_written_line_ = write(cuvee::format("{}\n", kText));
  }
}

// The program may have redirected the file since, or have been sent to the background.
bool Progress::write(std::string_view text) const {
  const pid_t foreground = tcgetpgrp(file_);
  if (isatty(file_) == 0 || (foreground > 0 && foreground != getpgrp())) return false;
  return ::write(file_, text.data(), text.size()) > 0;
}

}  // namespace cuvee::jit
