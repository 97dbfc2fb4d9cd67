#include "libcuda-impl/core/queue_pool.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

using namespace std::chrono_literals;

// With ROCr's own, the regular queues fit the eight slots of an RDNA card.
constexpr std::size_t kNormalQueues = 4;
constexpr std::size_t kHighPriorityQueues = 2;
// As many as NVIDIA's driver can be asked for.
constexpr std::size_t kMostQueues = 32;

// Few kernels that end by themselves run this long.
constexpr auto kStandstill = 500ms;
constexpr auto kSpareLifetime = 2s;

}  // namespace

QueuePool::QueuePool(const hsa::Gpu& gpu, bool high_priority, std::shared_ptr<Health> health,
                     hsa::Queue::ErrorHandler handler)
    : gpu_(gpu),
      high_priority_(high_priority),
      health_(std::move(health)),
      on_error_(std::move(handler)),
      regular_(high_priority ? kHighPriorityQueues : kNormalQueues),
      limit_(regular_) {}

SharedQueue* QueuePool::take_idle(bool will_wait) {
  if (will_wait ? refused_regular_ : refused_any_) return nullptr;
  for (const auto& queue : queues_) {
    if ((queue->is_spare() ? !will_wait : !refused_regular_) && queue->is_idle()) return queue.get();
  }
  if (queues_.size() < (will_wait ? regular_ : limit_)) {
    if (SharedQueue* opened = open_queue()) return opened;
  }
  for (const auto& queue : queues_) queue->ask_if_idle();
  refused_regular_ = true;
  refused_any_ |= !will_wait;
  return nullptr;
}

SharedQueue* QueuePool::open_queue() {
  const auto role = queues_.size() < regular_ ? SharedQueue::Role::regular : SharedQueue::Role::spare;
  try {
    return queues_.emplace_back(std::make_unique<SharedQueue>(gpu_, high_priority_, role, health_, on_error_)).get();
  } catch (const Error& error) {
    if (role == SharedQueue::Role::regular) throw;
    log::debug("no more spare queues: {}", error.what());
    limit_ = queues_.size();
    return nullptr;
  }
}

QueuePool::Queues QueuePool::end_round(Clock::time_point now) {
  watch_for_standstill(now);
  if (refused_regular_) spares_needed_at_ = now;
  Queues closed;
  if (!has_spares() || now - spares_needed_at_ < kSpareLifetime) return closed;
  spares_needed_at_ = now;
  for (auto& queue : queues_) {
    if (queue->is_spare() && !queue->fence_after(queue->hardware().position())) closed.push_back(std::move(queue));
  }
  std::erase(queues_, nullptr);
  limit_ = std::max(regular_, queues_.size());
  return closed;
}

void QueuePool::watch_for_standstill(Clock::time_point now) {
  std::uint64_t taken = 0;
  if (refused_any_) {
    for (const auto& queue : queues_) taken += queue->hardware().packets_taken() + 1;
  }
  if (std::exchange(packets_taken_, taken) != taken || !refused_any_) still_since_ = now;
  if (now - still_since_ < kStandstill || limit_ == kMostQueues) return;
  still_since_ = now;
  limit_ = std::min(2 * limit_, kMostQueues);
  log::debug("all hardware queues stand still; allowing {}", limit_);
}

}  // namespace cuvee::driver
