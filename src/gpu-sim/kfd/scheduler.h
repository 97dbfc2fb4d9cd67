#pragma once

// The threads of the simulated GPUs, at most one per core. They are all alike: each looks at every queue, takes the
// task that has waited longest, runs one time slice of it, and starts again. So a chain of small kernels runs on one
// thread with no hand-over, and a large one spreads over all of them.
//
// A doorbell is a plain store, which wakes nobody. When there is no work, one thread polls, less often the longer the
// pause lasts, and the others sleep.

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

namespace cuvee::sim {

class Task;
using Tasks = std::vector<std::unique_ptr<Task>>;

class Task {
 public:
  enum class State {
    busy,
    waiting,  // it did nothing but poll memory
    done,
  };

  virtual ~Task() = default;

  // Works for about a millisecond. It may add tasks that are to run beside it.
  virtual State run_slice(Tasks& spawned) noexcept = 0;
};

class Queue {
 public:
  virtual ~Queue() = default;

  // Retires finished work and adds tasks for what can start, without blocking. Returns whether anything changed.
  // The scheduler never makes two of these calls at once.
  virtual bool poll(Tasks& spawned) noexcept = 0;

  // A queue starts no packet while it is suspended.
  virtual void set_suspended(bool suspended) = 0;

  // Makes its tasks end at their next slice, without touching memory. No poll follows.
  virtual void cancel() = 0;
};

// Its threads run until the process ends, so it must never be destroyed once it has a queue.
class Scheduler {
 public:
  Scheduler();

  std::size_t thread_limit() const { return thread_limit_; }

  void add(std::shared_ptr<Queue> queue);

  // On return, nothing of the queue's work is running or will run.
  void remove(const std::shared_ptr<Queue>& queue);

  // Has the queues polled now. For when the host has probably just rung a doorbell or changed a signal.
  void nudge() { work_.notify_one(); }

  // Waits for the polls and time slices that are under way: the ones that may still use an address just unmapped.
  void wait_for_current_slices();

  // Runs `action` at a time when no GPU touches memory.
  void while_paused(const std::function<void()>& action);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void start_thread();
  [[noreturn]] void work();
  void poll_queues();
  void run_next_task(Lock& lock);
  void rest(Lock& lock);

  std::size_t thread_limit_;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable slice_ended_;
  std::vector<std::shared_ptr<Queue>> queues_;
  std::deque<std::unique_ptr<Task>> ready_;
  std::set<std::uint64_t> running_slices_;
  std::uint64_t next_slice_ = 0;
  std::size_t threads_ = 0;
  std::size_t waiting_slices_in_a_row_ = 0;
  std::size_t pauses_wanted_ = 0;
  bool has_poller_ = false;
  Clock::time_point last_progress_;
};

}  // namespace cuvee::sim
