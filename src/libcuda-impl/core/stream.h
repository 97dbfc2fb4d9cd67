#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <variant>

#include "hsa/memory.h"
#include "libcuda-impl/core/handle.h"
#include "libcuda-impl/core/launch.h"
#include "libcuda-impl/core/launch_hints.h"
#include "libcuda-impl/core/scheduler.h"

namespace cuvee::driver {

class Context;

struct EngineCopy {
  hsa::CopyEnd to, from;
  std::size_t size = 0;
  std::shared_ptr<void> staging;  // kept until the copy is done
};

// Runs on the host once the earlier work is done, and holds up the later. It runs after a failure too, with the error.
struct HostTask {
  std::function<void(CUresult status)> run;
};

struct WaitFence {
  FencePtr fence;
};

struct SignalFence {
  FencePtr fence;
  bool timed = false;
};

using Operation = std::variant<KernelLaunch, EngineCopy, HostTask, WaitFence, SignalFence>;

// Operations that run in order. They normally go straight to a hardware queue or a copy engine.
//
// A stream has no queue of its own. It stays on one while its work is the last there, and else moves to an idle one.
// An operation that cannot go out parks the stream: it and all that follow go to a backlog. That happens when no queue
// is idle, and when the operation depends on the host. A host task gets a thread of its own, since it may block, and
// the scheduler's dispatcher sends the rest.
class Stream : public Handled<Stream, CUstream> {
 public:
  // A blocking stream and the legacy stream wait for each other's earlier work.
  // A service stream is the driver's own, and waits for nothing.
  enum class Kind { legacy, blocking, non_blocking, service };

  static std::shared_ptr<Stream> create(const std::shared_ptr<Context>& context, Kind kind, int priority = 0);
  Stream(std::shared_ptr<Context> context, Kind kind, int priority);

  // Returns at once. The work goes on.
  void destroy();

  Context& context() const { return *context_; }
  Kind kind() const { return kind_; }
  int priority() const { return priority_; }
  unsigned long long id() const { return id_; }

  LaunchHints hints() const;
  void set_hints(LaunchHints hints);

  // `code` is what the function gave for this launch.
  void launch(Function& function, const KernelCode& code, const LaunchShape& shape, const Parameters& parameters);
  void enqueue(Operation operation);

  // Whether a copy in that direction could start now, but for another stream's that makes the engine wait for a kernel.
  bool engine_is_in_the_way(bool to_device);

  // Done when all the work so far is.
  FencePtr fence();
  // The same as an operation, which takes its turn with the legacy stream.
  FencePtr ordered_fence();
  // The same again, and the GPU stamps it with the time.
  FencePtr timed_fence();
  void synchronize();

 private:
  friend class Scheduler;

  using Lock = std::unique_lock<std::mutex>;

  // These need the scheduler's lock.
  void wait_for_room(Lock& lock);
  void begin_operation();
  void wait_for_blocking_streams();
  void push(Operation operation);
  void park(Operation operation);
  FencePtr own_fence();
  FencePtr submitted_fence();
  bool finished();

  // Each returns false if the operation cannot go out yet.
  bool submit(Operation& operation);
  bool dispatch(const KernelCode& code, const LaunchShape& shape, const Parameters& parameters);
  bool start_copy(EngineCopy& copy);
  bool wait(const FencePtr& fence);
  bool signal(const SignalFence& operation);
  bool move_to_end_of_a_queue(bool will_wait);
  bool is_last_in_queue() const;
  bool is_known_idle();

  // In stream_backlog.cpp.
  bool retry(Lock& lock);
  void submit_backlog(Lock& lock);
  void hand_over_backlog();
  void go_on_with_backlog(Lock& lock);
  void run_host_tasks();
  void fail_context(Lock& lock);
  bool host_task_is_next() const;

  const std::shared_ptr<Context> context_;
  Scheduler& scheduler_;
  const Kind kind_;
  const int priority_;
  const unsigned long long id_ = new_id();

  // Where the work that has gone out ends: at a copy if there is one, and else at a position in a queue.
  SharedQueue* queue_ = nullptr;
  std::uint64_t position_ = 0;
  FencePtr last_copy_;
  FencePtr kernel_before_copy_;

  std::deque<Operation> backlog_;
  LaunchHints hints_;
  bool parked_ = false;
  bool waits_for_gpu_ = false;  // to make room for the backlog, which then needs no help from the program
  bool has_turn_ = false;       // on its queue, until the backlog has gone out
  bool destroyed_ = false;
  bool legacy_must_wait_ = false;
  std::uint64_t legacy_operations_awaited_ = 0;
};

}  // namespace cuvee::driver
