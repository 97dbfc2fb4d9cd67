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
};

using Operation = std::variant<KernelLaunch, EngineCopy, HostTask, WaitFence, SignalFence>;

// Operations that run in order. They normally go straight to a hardware queue or a copy engine.
//
// An operation that depends on the host would block every stream that shares the queue, perhaps the very one that the
// host is waiting for. So it parks the stream instead: it and all that follow go to a backlog, which a thread of the
// stream's own works off. The thread ends with the backlog.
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

  // Function::check() must have passed.
  void launch(Function& function, const LaunchShape& shape, const Parameters& parameters);
  void enqueue(Operation operation);

  // Done when all the work so far is.
  FencePtr fence();
  // The same as an operation, which takes its turn with the legacy stream.
  FencePtr ordered_fence();
  // The same again, and the GPU stamps it with the time.
  FencePtr timed_fence();
  void synchronize();

 private:
  friend class Scheduler;

  // These need the scheduler's lock.
  void begin_operation();
  void wait_for_blocking_streams();
  void push(Operation operation);
  void submit(Operation& operation);
  void dispatch(Function& function, const LaunchShape& shape, const Parameters& parameters);
  void start_copy(EngineCopy& copy);
  void wait(const FencePtr& fence);
  SharedQueue& queue_after_copy();
  FencePtr own_fence();
  FencePtr submitted_fence();
  bool finished();

  void work_off_backlog();
  void work_off(Operation& operation, std::unique_lock<std::mutex>& lock);

  const std::shared_ptr<Context> context_;
  Scheduler& scheduler_;
  const Kind kind_;
  const int priority_;
  const unsigned long long id_ = new_id();

  SharedQueue* queue_ = nullptr;  // chosen at first need
  std::uint64_t position_ = 0;    // in that queue, of the stream's last packet
  FencePtr last_copy_;            // if the last operation was a copy
  std::deque<Operation> backlog_;
  LaunchHints hints_;
  bool parked_ = false;
  bool destroyed_ = false;
  bool legacy_must_wait_ = false;
  std::uint64_t legacy_operations_awaited_ = 0;
};

}  // namespace cuvee::driver
