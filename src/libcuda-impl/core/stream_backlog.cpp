// What becomes of a parked stream's backlog. At any time it is in the hands of either the scheduler's dispatcher or a
// thread that runs the stream's host tasks.

#include <thread>
#include <utility>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/stream.h"
#include "support/blocked_signals.h"
#include "support/log.h"

namespace cuvee::driver {

bool Stream::host_task_is_next() const {
  return !backlog_.empty() && std::holds_alternative<HostTask>(backlog_.front());
}

void Stream::hand_over_backlog() {
  if (host_task_is_next()) {
    waits_for_gpu_ = false;
    const BlockedSignals blocked;
    std::thread([self = shared_from_this()] { self->run_host_tasks(); }).detach();
  } else {
    scheduler_.hold_back(shared_from_this());
  }
}

// Returns whether anything went out, and then the backlog has been handed over anew.
bool Stream::retry(Lock& lock) {
  const std::size_t before = backlog_.size();
  submit_backlog(lock);
  if (backlog_.size() == before && scheduler_.health().error == CUDA_SUCCESS) return false;
  go_on_with_backlog(lock);
  return true;
}

// Up to a host task, or an operation that cannot go out yet.
void Stream::submit_backlog(Lock& lock) {
  while (!backlog_.empty() && !host_task_is_next() && process_status() == CUDA_SUCCESS) {
    Operation& operation = backlog_.front();
    try {
      if (scheduler_.health().error == CUDA_SUCCESS) {
        if (!submit(operation)) break;
      } else if (const auto* signalled = std::get_if<SignalFence>(&operation)) {
        signalled->fence->signal().complete();
      }
      backlog_.pop_front();
    } catch (...) {
      fail_context(lock);
    }
  }
  has_turn_ = false;
}

void Stream::go_on_with_backlog(Lock& lock) {
  while (!backlog_.empty() && process_status() == CUDA_SUCCESS) {
    try {
      return hand_over_backlog();
    } catch (...) {
      // There is no thread to be had.
      fail_context(lock);
      if (host_task_is_next()) backlog_.pop_front();
      submit_backlog(lock);
    }
  }
  parked_ = !backlog_.empty();
}

void Stream::run_host_tasks() {
  const Health& health = scheduler_.health();
  Lock lock(scheduler_.mutex_);
  while (host_task_is_next() && process_status() == CUDA_SUCCESS) {
    HostTask task = std::get<HostTask>(std::move(backlog_.front()));
    backlog_.pop_front();
    waits_for_gpu_ = false;
    try {
      const FencePtr earlier = health.error == CUDA_SUCCESS ? submitted_fence() : nullptr;
      lock.unlock();
      if (earlier) earlier->wait_until_over();
      // What the task holds is let go of without the lock too.
      if (process_status() == CUDA_SUCCESS) std::exchange(task.run, nullptr)(health.error);
      lock.lock();
    } catch (...) {
      if (!lock) lock.lock();
      fail_context(lock);
    }
    submit_backlog(lock);
    scheduler_.news_for_dispatcher_.notify_one();
  }
  go_on_with_backlog(lock);
}

// The call that asked for the operation has returned, so only a sticky error can tell the program.
void Stream::fail_context(Lock& lock) {
  if (process_status() != CUDA_SUCCESS || scheduler_.health().error != CUDA_SUCCESS) return;
  lock.unlock();
  context_->abandon();
  log::error("a stream's operation failed after it was enqueued.");
  context_->set_failed(CUDA_ERROR_LAUNCH_FAILED);
  lock.lock();
}

}  // namespace cuvee::driver
