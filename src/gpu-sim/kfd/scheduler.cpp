#include "gpu-sim/kfd/scheduler.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "support/blocked_signals.h"

namespace cuvee::sim {
namespace {

using namespace std::chrono_literals;

// A pause in the work makes the next launch late by at most a quarter of that pause, within these bounds.
constexpr std::chrono::nanoseconds kShortestNap = 20us, kLongestNap = 10ms;
constexpr int kPausePerNap = 4;

// A kernel that sleeps a fixed number of times looks like one that polls. So it gets this many turns between naps,
// and the naps stay short.
constexpr std::size_t kWaitingSlicesPerNap = 256;
constexpr std::chrono::nanoseconds kLongestNapWithTasks = 2ms;

std::size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

Scheduler::Scheduler() : thread_limit_(usable_cores()) {}

void Scheduler::add(std::shared_ptr<Queue> queue) {
  const Lock lock(mutex_);
  if (threads_ == 0) start_thread();
  queues_.push_back(std::move(queue));
  last_progress_ = Clock::now();
  work_.notify_one();
}

void Scheduler::remove(const std::shared_ptr<Queue>& queue) {
  {
    const Lock lock(mutex_);
    std::erase(queues_, queue);
    queue->cancel();
  }
  wait_for_current_slices();
}

void Scheduler::wait_for_current_slices() {
  Lock lock(mutex_);
  const std::uint64_t first_later = next_slice_;
  slice_ended_.wait(lock, [&] { return running_slices_.empty() || *running_slices_.begin() >= first_later; });
}

void Scheduler::while_paused(const std::function<void()>& action) {
  Lock lock(mutex_);
  ++pauses_wanted_;
  slice_ended_.wait(lock, [&] { return running_slices_.empty(); });
  // The lock keeps the threads out from here on.
  --pauses_wanted_;
  work_.notify_all();
  action();
}

void Scheduler::start_thread() {
  const BlockedSignals blocked;
  try {
    std::thread([this] { work(); }).detach();
    ++threads_;
  } catch (const std::system_error&) {
    // Fewer threads than cores only cost time.
    if (threads_ == 0) throw;
  }
}

void Scheduler::work() {
  pthread_setname_np(pthread_self(), "cuvee-sim");
  Lock lock(mutex_);
  while (true) {
    work_.wait(lock, [&] { return pauses_wanted_ == 0; });
    poll_queues();
    const bool all_waiting =
        waiting_slices_in_a_row_ > std::max(kWaitingSlicesPerNap, ready_.size() + running_slices_.size());
    if (ready_.empty() || all_waiting) {
      rest(lock);
    } else {
      run_next_task(lock);
    }
  }
}

void Scheduler::poll_queues() {
  Tasks spawned;
  // One queue's progress may be what another, already polled, is waiting for.
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& queue : queues_) changed |= queue->poll(spawned);
    if (changed) {
      last_progress_ = Clock::now();
      waiting_slices_in_a_row_ = 0;
    }
  }
  // Nothing orders these tasks, so the latest goes first. That exposes a missing barrier.
  std::move(spawned.rbegin(), spawned.rend(), std::back_inserter(ready_));
}

void Scheduler::run_next_task(Lock& lock) {
  std::unique_ptr<Task> task = std::move(ready_.front());
  ready_.pop_front();
  const std::uint64_t slice = next_slice_++;
  running_slices_.insert(slice);
  if (!ready_.empty()) {
    if (running_slices_.size() == threads_ && threads_ < thread_limit_) start_thread();
    work_.notify_one();
  }

  lock.unlock();
  Tasks spawned;
  const Task::State state = task->run_slice(spawned);
  if (state == Task::State::done) task.reset();
  lock.lock();

  if (state == Task::State::waiting && spawned.empty()) {
    ++waiting_slices_in_a_row_;
  } else {
    waiting_slices_in_a_row_ = 0;
    last_progress_ = Clock::now();
  }
  std::ranges::move(spawned, std::back_inserter(ready_));
  if (task) ready_.push_back(std::move(task));
  running_slices_.erase(slice);
  slice_ended_.notify_all();
}

void Scheduler::rest(Lock& lock) {
  // A thread that is running a slice polls when that ends.
  if (has_poller_ || !running_slices_.empty() || (queues_.empty() && ready_.empty())) {
    work_.wait(lock);
    return;
  }
  const std::chrono::nanoseconds pause = Clock::now() - last_progress_;
  has_poller_ = true;
  work_.wait_for(lock,
                 std::clamp(pause / kPausePerNap, kShortestNap, ready_.empty() ? kLongestNap : kLongestNapWithTasks));
  has_poller_ = false;
  waiting_slices_in_a_row_ = 0;
}

}  // namespace cuvee::sim
