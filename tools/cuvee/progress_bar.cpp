#include "cuvee/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "jit/progress.h"
#include "support/log.h"

namespace cuvee::commands {
namespace {

using namespace std::chrono_literals;

std::string readable_time(double seconds) {
  const auto whole = static_cast<std::uint64_t>(seconds) + 1;
  if (whole < 100) return cuvee::format("{} s", whole);
  const std::uint64_t minutes = (whole + 30) / 60;
  return minutes < 100 ? cuvee::format("{} min", minutes) : cuvee::format("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string unit, std::size_t steps, std::uint64_t weight)
    : unit_(std::move(unit)),
      steps_(steps),
      weight_(std::max<std::uint64_t>(weight, 1)),
      redraws_(isatty(STDERR_FILENO) != 0 && jit::moves_cursor()) {
  if (log::enabled(log::Level::warn)) ticker_ = std::jthread([this] { tick(); });
}

ProgressBar::~ProgressBar() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  erase();
  ended_.notify_all();
}

void ProgressBar::advance(std::uint64_t weight) {
  const std::lock_guard lock(mutex_);
  ++steps_done_;
  weight_done_ += weight;
  // Whoever has to wait at all sees it at once.
  if (redraws_ && ticker_.joinable() && !is_shown_) draw();
}

void ProgressBar::report(const std::string& error) {
  const std::lock_guard lock(mutex_);
  erase();
  log::error("{}", error);
}

void ProgressBar::tick() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, redraws_ ? 250ms : 30s, [&] { return is_ending_; })) draw();
}

void ProgressBar::draw() {
  constexpr std::size_t kWidth = 24;
  const double share = std::min(static_cast<double>(weight_done_) / static_cast<double>(weight_), 1.0);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began_;
  std::string bar(static_cast<std::size_t>(share * kWidth), '#');
  bar.resize(kWidth, '.');
  std::string line = cuvee::format("cuvee: [{}] {} of {} {}", bar, steps_done_, steps_, unit_);
  if (share > 0) line += cuvee::format(", about {} left", readable_time(spent.count() * (1 - share) / share));
  // A line that wrapped could not be drawn over.
  std::fprintf(stderr, redraws_ ? "\r\033[?7l%s\033[K\033[?7h" : "%s\n", line.c_str());
  is_shown_ = redraws_;
}

void ProgressBar::erase() {
  if (std::exchange(is_shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace cuvee::commands
