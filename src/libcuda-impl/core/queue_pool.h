#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "libcuda-impl/core/shared_queue.h"

namespace cuvee::driver {

// A context's hardware queues of one priority, under its scheduler's lock.
//
// A GPU has few queue slots for all processes together, and time-slices them coarsely once there are more queues. So
// there are only a few regular ones. If all of them stand still while a stream has work that could run, they may be
// waiting for that very work, and spare queues are opened for a while. Those take no packet that waits, so the streams
// that wait cannot use them up.
class QueuePool {
 public:
  using Clock = std::chrono::steady_clock;
  using Queues = std::vector<std::unique_ptr<SharedQueue>>;

  QueuePool(const hsa::Gpu& gpu, bool high_priority, std::shared_ptr<Health> health, hsa::Queue::ErrorHandler handler);

  // An idle queue, or null. After a refusal, later callers are refused too until the next round, which keeps the order.
  SharedQueue* take_idle(bool will_wait);
  // Whether a stream has been refused in this round.
  bool is_contended() const { return refused_regular_; }

  // In a round, the streams that are held back ask again, in the order in which they came.
  void begin_round() { refused_regular_ = refused_any_ = false; }
  // Returns the spare queues that are no longer needed.
  Queues end_round(Clock::time_point now);

  bool has_spares() const { return limit_ > regular_; }
  Queues& queues() { return queues_; }

 private:
  SharedQueue* open_queue();
  void watch_for_standstill(Clock::time_point now);

  const hsa::Gpu& gpu_;
  const bool high_priority_;
  const std::shared_ptr<Health> health_;
  const hsa::Queue::ErrorHandler on_error_;
  const std::size_t regular_;
  std::size_t limit_;
  Queues queues_;  // the regular ones first
  bool refused_regular_ = false;
  bool refused_any_ = false;
  std::uint64_t packets_taken_ = 0;
  Clock::time_point still_since_;
  Clock::time_point spares_needed_at_;
};

}  // namespace cuvee::driver
