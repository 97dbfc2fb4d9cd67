#include "libcuda-impl/core/scheduler.h"

#include <thread>
#include <utility>

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/recorder.h"
#include "libcuda-impl/core/stream.h"
#include "support/blocked_signals.h"

namespace cuvee::driver {
namespace {

using namespace std::chrono_literals;
using Clock = QueuePool::Clock;

constexpr std::size_t kMaxCopiesInFlight = 1024;

// The dispatcher polls, because it waits for any of many signals and for room in queues. It spins at first, and then a
// pause makes the next operation late by at most an eighth of that pause.
constexpr Clock::duration kSpinTime = 200us, kLongestNap = 500us;
constexpr int kPausePerNap = 8;
// It stays that long for more work.
constexpr Clock::duration kLingerTime = 100ms;

}  // namespace

Scheduler::Scheduler(const hsa::Gpu& gpu, const hsa::Queue::ErrorHandler& on_error)
    : pools_{QueuePool(gpu, false, health_, on_error), QueuePool(gpu, true, health_, on_error)} {}

std::vector<FencePtr> Scheduler::fence_all_streams() {
  std::vector<FencePtr> fences;
  const std::lock_guard lock(mutex_);
  health_->check();
  drop_finished_streams();
  for (const auto& stream : streams_) {
    if (FencePtr fence = stream->own_fence()) fences.push_back(std::move(fence));
  }
  return fences;
}

void Scheduler::hold_up_all_streams(const FencePtr& fence) {
  const std::lock_guard lock(mutex_);
  health_->check();
  std::erase_if(holding_up_new_streams_, [](const FencePtr& earlier) { return earlier->done(); });
  holding_up_new_streams_.push_back(fence);
  for (const auto& stream : streams_) {
    if (!stream->destroyed_ && stream->kind() != Stream::Kind::service) stream->push(WaitFence{fence});
  }
}

std::vector<std::uint64_t> Scheduler::abandon(const hsa::Queue* queue) {
  // Whoever holds the lock may be waiting for room in a queue.
  health_->abandoned = true;
  const std::lock_guard lock(mutex_);
  std::vector<std::uint64_t> running;
  for (QueuePool& pool : pools_) {
    for (const auto& shared : pool.queues()) {
      hsa::Queue& hardware = shared->hardware();
      if (queue == nullptr || queue == &hardware) running.push_back(hardware.current_kernel_object());
      hardware.stop();
    }
  }
  return running;
}

void Scheduler::set_failed(CUresult error) {
  Recorder::collect();
  health_->abandoned = true;
  const std::lock_guard lock(mutex_);
  CUresult healthy = CUDA_SUCCESS;
  health_->error.compare_exchange_strong(healthy, error);
  // The copy engines serve other contexts too, and must not wait for ever.
  for (QueuePool& pool : pools_) {
    for (const auto& shared : pool.queues()) shared->complete_all_fences();
  }
}

void Scheduler::close(std::shared_ptr<void> owner) {
  struct Remains {
    std::shared_ptr<void> owner;
    std::vector<std::shared_ptr<Stream>> streams;
    std::deque<CopyInFlight> copies;
    std::array<QueuePool::Queues, 2> queues;
  };
  // Destroyed without the lock: destroying a queue waits for the thread that runs the error handlers.
  auto remains = std::make_unique<Remains>(std::move(owner));
  {
    const std::lock_guard lock(mutex_);
    CUresult healthy = CUDA_SUCCESS;
    health_->error.compare_exchange_strong(healthy, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    remains->streams.swap(streams_);
    remains->copies.swap(copies_);
    for (std::size_t i = 0; i < pools_.size(); ++i) remains->queues[i].swap(pools_[i].queues());
    news_for_dispatcher_.notify_one();
  }
  for (const auto& stream : remains->streams) capture::leave(*stream);
  // Nothing runs after a memory fault, and ROCr hangs when asked to destroy the queue that had it.
  if (health_->error == CUDA_ERROR_ILLEGAL_ADDRESS) {
    [[maybe_unused]] const Remains* kept_forever = remains.release();
    return;
  }
  // Copies that another failure released may still be using memory that is about to be freed.
  for (const CopyInFlight& copy : remains->copies) {
    if (!copy.done->signal().wait(std::chrono::seconds(10))) break;
  }
}

bool Scheduler::has_room_for_copy() {
  while (!copies_.empty() && copies_.front().done->done()) copies_.pop_front();
  // The oldest may be held up while later ones, on another engine, are done.
  if (copies_.size() >= kMaxCopiesInFlight) std::erase_if(copies_, [](const auto& copy) { return copy.done->done(); });
  return copies_.size() < kMaxCopiesInFlight;
}

void Scheduler::drop_finished_streams() {
  std::erase_if(streams_, [](const std::shared_ptr<Stream>& stream) { return stream->finished(); });
  destroyed_streams_ = 0;
}

void Scheduler::hold_back(std::shared_ptr<Stream> stream) {
  if (!has_dispatcher_) {
    const BlockedSignals blocked;
    std::thread([context = stream->context_] { context->scheduler().run_dispatcher(); }).detach();
    has_dispatcher_ = true;
  }
  held_back_.push_back(std::move(stream));
  news_for_dispatcher_.notify_one();
}

void Scheduler::run_dispatcher() {
  std::unique_lock lock(mutex_);
  Clock::time_point last_progress = Clock::now();
  while (process_status() == CUDA_SUCCESS) {
    const Clock::time_point start = Clock::now();
    if (retry_held_streams(lock)) last_progress = start;
    const bool healthy = health_->error == CUDA_SUCCESS;
    if (healthy) close_unused_spares(lock);
    const Clock::time_point now = Clock::now();
    const Clock::duration pause = now - last_progress;
    if (held_back_.empty()) {
      if (!healthy || (pause > kLingerTime && std::ranges::none_of(pools_, &QueuePool::has_spares))) break;
      news_for_dispatcher_.wait_for(lock, kLingerTime);
      if (!held_back_.empty()) last_progress = Clock::now();
    } else if (pause < kSpinTime) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else {
      // With thousands of streams a round takes a while, and the program's threads must get the lock too.
      news_for_dispatcher_.wait_for(lock, std::max(now - start, std::min(pause / kPausePerNap, kLongestNap)));
    }
  }
  has_dispatcher_ = false;
}

// Returns whether anything went out. A stream that got its turn goes to the end of the line.
bool Scheduler::retry_held_streams(std::unique_lock<std::mutex>& lock) {
  for (QueuePool& pool : pools_) pool.begin_round();
  std::vector<std::shared_ptr<Stream>> line = std::exchange(held_back_, {});
  const std::size_t moved = std::erase_if(line, [&](const auto& stream) { return stream->retry(lock); });
  held_back_.insert(held_back_.begin(), std::move_iterator(line.begin()), std::move_iterator(line.end()));
  return moved != 0;
}

void Scheduler::close_unused_spares(std::unique_lock<std::mutex>& lock) {
  for (QueuePool& pool : pools_) {
    QueuePool::Queues closed = pool.end_round(Clock::now());
    if (closed.empty()) continue;
    for (const auto& queue : closed) {
      for (const auto& stream : streams_) {
        if (stream->queue_ == queue.get()) stream->queue_ = nullptr;
      }
    }
    // See close().
    lock.unlock();
    closed.clear();
    lock.lock();
  }
}

}  // namespace cuvee::driver
