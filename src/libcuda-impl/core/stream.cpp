#include "libcuda-impl/core/stream.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/function.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

bool depends_on_host(const Operation& operation) {
  if (const auto* wait = std::get_if<WaitFence>(&operation)) return !wait->fence->submitted() && !wait->fence->done();
  return std::holds_alternative<HostTask>(operation);
}

// Unlocks a mutex for its lifetime.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }

 private:
  std::unique_lock<std::mutex>& lock_;
};

}  // namespace

std::shared_ptr<Stream> Stream::create(const std::shared_ptr<Context>& context, Kind kind, int priority) {
  auto stream = std::make_shared<Stream>(context, kind, priority);
  Scheduler& scheduler = context->scheduler();
  const std::lock_guard lock(scheduler.mutex_);
  scheduler.streams_.push_back(stream);
  if (kind == Kind::legacy) scheduler.legacy_stream_ = stream.get();
  if (kind != Kind::service) {
    for (const FencePtr& fence : scheduler.holding_up_new_streams_) stream->push(WaitFence{fence});
  }
  return stream;
}

Stream::Stream(std::shared_ptr<Context> context, Kind kind, int priority)
    : context_(std::move(context)),
      scheduler_(context_->scheduler()),
      kind_(kind),
      priority_(std::clamp(priority, kHighestPriority, 0)) {}

void Stream::destroy() {
  retire();
  capture::leave(*this);
  const std::lock_guard lock(scheduler_.mutex_);
  destroyed_ = true;
  if (scheduler_.health().error == CUDA_SUCCESS) scheduler_.drop_finished_streams();
}

LaunchHints Stream::hints() const {
  const std::lock_guard lock(scheduler_.mutex_);
  return hints_;
}

void Stream::set_hints(LaunchHints hints) {
  const std::lock_guard lock(scheduler_.mutex_);
  hints_ = std::move(hints);
}

bool Stream::finished() {
  if (!destroyed_ || parked_) return false;
  if (const FencePtr last = submitted_fence(); last && !last->done()) return false;
  if (queue_ != nullptr) --std::exchange(queue_, nullptr)->streams;
  return true;
}

void Stream::launch(Function& function, const LaunchShape& shape, const Parameters& parameters) {
  const std::lock_guard lock(scheduler_.mutex_);
  begin_operation();
  if (parked_) {
    backlog_.emplace_back(KernelLaunch{function.shared_from_this(), shape, function.pack(parameters)});
  } else {
    dispatch(function, shape, parameters);
  }
}

void Stream::enqueue(Operation operation) {
  if (const auto* wait = std::get_if<WaitFence>(&operation); wait != nullptr && !wait->fence) return;
  const std::lock_guard lock(scheduler_.mutex_);
  begin_operation();
  push(std::move(operation));
}

FencePtr Stream::fence() {
  const std::lock_guard lock(scheduler_.mutex_);
  scheduler_.health().check();
  if (kind_ == Kind::legacy) wait_for_blocking_streams();
  return own_fence();
}

FencePtr Stream::ordered_fence() {
  const std::lock_guard lock(scheduler_.mutex_);
  begin_operation();
  return own_fence();
}

FencePtr Stream::timed_fence() {
  FencePtr fence = scheduler_.make_fence();
  enqueue(SignalFence{fence});
  return fence;
}

void Stream::synchronize() { context_->wait(fence()); }

void Stream::begin_operation() {
  scheduler_.health().check();
  if (kind_ == Kind::legacy) {
    wait_for_blocking_streams();
    ++scheduler_.legacy_operations_;
  } else if (kind_ == Kind::blocking) {
    if (legacy_operations_awaited_ != scheduler_.legacy_operations_) {
      if (FencePtr fence = scheduler_.legacy_stream_->own_fence()) push(WaitFence{std::move(fence)});
      legacy_operations_awaited_ = scheduler_.legacy_operations_;
    }
    legacy_must_wait_ = scheduler_.blocking_streams_have_work_ = true;
  }
}

void Stream::wait_for_blocking_streams() {
  if (!scheduler_.blocking_streams_have_work_) return;
  for (const auto& other : scheduler_.streams_) {
    if (!other->legacy_must_wait_) continue;
    if (FencePtr fence = other->own_fence()) push(WaitFence{std::move(fence)});
    other->legacy_must_wait_ = false;
  }
  scheduler_.blocking_streams_have_work_ = false;
}

void Stream::push(Operation operation) {
  if (!parked_ && depends_on_host(operation)) {
    std::thread([self = shared_from_this()] { self->work_off_backlog(); }).detach();
    parked_ = true;
  }
  if (parked_) {
    backlog_.push_back(std::move(operation));
  } else {
    submit(operation);
  }
}

void Stream::submit(Operation& operation) {
  if (const auto* launch = std::get_if<KernelLaunch>(&operation)) {
    dispatch(*launch->function, launch->shape, {.packed = launch->parameters});
  } else if (auto* copy = std::get_if<EngineCopy>(&operation)) {
    start_copy(*copy);
  } else if (const auto* awaited = std::get_if<WaitFence>(&operation)) {
    wait(awaited->fence);
  } else {
    queue_after_copy().signal(std::get<SignalFence>(operation).fence);
    position_ = queue_->hardware().position();
  }
}

void Stream::dispatch(Function& function, const LaunchShape& shape, const Parameters& parameters) {
  // Two grids that each fill the GPU could each get a part of it, and wait for ever for the rest.
  if (shape.cooperative && scheduler_.last_cooperative_launch_) wait(scheduler_.last_cooperative_launch_);
  SharedQueue& queue = queue_after_copy();
  hsa::Dispatch packet = function.prepare_dispatch(queue.hardware(), shape, parameters);
  queue.dispatch(packet);
  position_ = queue.hardware().position();
  if (shape.cooperative) scheduler_.last_cooperative_launch_ = submitted_fence();
}

void Stream::start_copy(EngineCopy& copy) {
  scheduler_.limit_copies_in_flight();
  FencePtr after = submitted_fence();
  if (after && after->done()) after = nullptr;
  FencePtr done = scheduler_.make_fence();
  hsa::start_copy(copy.to, copy.from, copy.size, after ? &after->signal() : nullptr, done->signal());
  done->set_submitted(nullptr, 0);
  scheduler_.copies_.push_back({done, std::move(after), std::move(copy.staging)});
  last_copy_ = std::move(done);
}

void Stream::wait(const FencePtr& fence) {
  if (fence->done()) return;
  SharedQueue& queue = queue_after_copy();
  if (fence->queue() == &queue) {
    position_ = std::max(position_, fence->position());
  } else {
    queue.wait(fence);
    position_ = queue.hardware().position();
  }
}

// A queue waits for a copy only when it has to, so that a row of copies stays on the copy engines.
SharedQueue& Stream::queue_after_copy() {
  if (queue_ == nullptr) queue_ = &scheduler_.bind_queue(priority_ < 0);
  if (last_copy_ && !last_copy_->done()) {
    queue_->wait(last_copy_);
    position_ = queue_->hardware().position();
  }
  last_copy_ = nullptr;
  return *queue_;
}

FencePtr Stream::own_fence() {
  if (!parked_) return submitted_fence();
  if (backlog_.empty() || !std::holds_alternative<SignalFence>(backlog_.back())) {
    backlog_.emplace_back(SignalFence{scheduler_.make_fence()});
  }
  return std::get<SignalFence>(backlog_.back()).fence;
}

FencePtr Stream::submitted_fence() {
  if (last_copy_) return last_copy_;
  return queue_ != nullptr ? queue_->fence_after(position_) : nullptr;
}

void Stream::work_off_backlog() {
  std::unique_lock lock(scheduler_.mutex_);
  while (!backlog_.empty() && process_status() == CUDA_SUCCESS) {
    Operation operation = std::move(backlog_.front());
    backlog_.pop_front();
    try {
      work_off(operation, lock);
    } catch (...) {
      // The call that asked for the operation has returned, so only a sticky error can tell the program.
      const Unlocked unlocked(lock);
      if (process_status() != CUDA_SUCCESS || scheduler_.health().error != CUDA_SUCCESS) continue;
      context_->abandon();
      log::error("a stream's operation failed after it was enqueued.");
      context_->set_failed(CUDA_ERROR_LAUNCH_FAILED);
    }
  }
  parked_ = false;
}

void Stream::work_off(Operation& operation, std::unique_lock<std::mutex>& lock) {
  const Health& health = scheduler_.health();
  const auto await = [&](const FencePtr& fence) {
    while (fence && health.error == CUDA_SUCCESS && process_status() == CUDA_SUCCESS && !fence->wait_briefly()) {
    }
  };
  if (auto* task = std::get_if<HostTask>(&operation)) {
    const FencePtr earlier = health.error == CUDA_SUCCESS ? submitted_fence() : nullptr;
    const Unlocked unlocked(lock);
    await(earlier);
    // What the task holds is let go of without the lock too.
    if (process_status() == CUDA_SUCCESS) std::exchange(task->run, nullptr)(health.error);
    return;
  }
  if (depends_on_host(operation)) {
    const Unlocked unlocked(lock);
    await(std::get<WaitFence>(operation).fence);
  }
  if (health.error == CUDA_SUCCESS && process_status() == CUDA_SUCCESS) {
    submit(operation);
  } else if (const auto* signal = std::get_if<SignalFence>(&operation)) {
    signal->fence->signal().complete();
  }
}

}  // namespace cuvee::driver
