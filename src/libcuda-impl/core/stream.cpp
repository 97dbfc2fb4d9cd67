#include "libcuda-impl/core/stream.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/function.h"
#include "libcuda-impl/core/recorder.h"

namespace cuvee::driver {
namespace {

// A thread that is this far ahead of the GPU waits, as it does for a full queue.
constexpr std::size_t kMaxBacklog = hsa::Queue::kPackets;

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
  // Not every time, because it visits all streams.
  if (++scheduler_.destroyed_streams_ > scheduler_.streams_.size() / 8 && scheduler_.health().error == CUDA_SUCCESS) {
    scheduler_.drop_finished_streams();
  }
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
  queue_ = nullptr;
  return true;
}

void Stream::launch(Function& function, const KernelCode& code, const LaunchShape& shape,
                    const Parameters& parameters) {
  Lock lock(scheduler_.mutex_);
  wait_for_room(lock);
  begin_operation();
  if (parked_ || !dispatch(code, shape, parameters)) {
    park(KernelLaunch{function.shared_from_this(), shape, code.pack(parameters), &code});
  }
}

void Stream::enqueue(Operation operation) {
  if (const auto* wait = std::get_if<WaitFence>(&operation); wait != nullptr && !wait->fence) return;
  Lock lock(scheduler_.mutex_);
  wait_for_room(lock);
  begin_operation();
  push(std::move(operation));
}

bool Stream::engine_is_in_the_way(bool to_device) {
  const std::lock_guard lock(scheduler_.mutex_);
  scheduler_.health().check();
  return !parked_ && std::ranges::any_of(scheduler_.copies_, [&](const Scheduler::CopyInFlight& copy) {
    return copy.to_device == to_device && copy.kernel && !copy.kernel->done();
  }) && is_known_idle();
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
  enqueue(SignalFence{fence, true});
  return fence;
}

void Stream::synchronize() { context_->wait(fence()); }

// Without the lock, so that a full stream holds up no other.
void Stream::wait_for_room(Lock& lock) {
  const auto is_full = [&] {
    if (parked_) return waits_for_gpu_ && backlog_.size() >= kMaxBacklog;
    return is_last_in_queue() && !queue_->hardware().has_room();
  };
  for (scheduler_.health().check(); is_full(); scheduler_.health().check()) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    lock.lock();
  }
}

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
  if (parked_ || !submit(operation)) park(std::move(operation));
}

void Stream::park(Operation operation) {
  backlog_.push_back(std::move(operation));
  if (parked_) return;
  try {
    hand_over_backlog();
  } catch (...) {
    backlog_.clear();
    throw;
  }
  parked_ = true;
}

bool Stream::submit(Operation& operation) {
  waits_for_gpu_ = true;
  if (const auto* launch = std::get_if<KernelLaunch>(&operation)) {
    return dispatch(*launch->code, launch->shape, {.packed = launch->parameters});
  }
  if (auto* copy = std::get_if<EngineCopy>(&operation)) return start_copy(*copy);
  if (const auto* signalled = std::get_if<SignalFence>(&operation)) return signal(*signalled);
  const auto* awaited = std::get_if<WaitFence>(&operation);
  waits_for_gpu_ = awaited != nullptr && (awaited->fence->submitted() || awaited->fence->done());
  return waits_for_gpu_ && wait(awaited->fence);
}

bool Stream::dispatch(const KernelCode& code, const LaunchShape& shape, const Parameters& parameters) {
  // Two grids that each fill the GPU could each get a part of it, and wait for ever for the rest.
  if (shape.cooperative && scheduler_.last_cooperative_launch_ && !wait(scheduler_.last_cooperative_launch_)) {
    return false;
  }
  if (!move_to_end_of_a_queue(false)) return false;
  hsa::Dispatch packet = code.write_arguments(queue_->hardware(), shape, parameters);
  if (Recorder* recorder = Recorder::active()) recorder->add_launch(*this, code, shape, packet);
  queue_->dispatch(packet);
  position_ = queue_->hardware().position();
  if (shape.cooperative) scheduler_.last_cooperative_launch_ = submitted_fence();
  return true;
}

bool Stream::start_copy(EngineCopy& copy) {
  if (!scheduler_.has_room_for_copy()) return false;
  FencePtr after = submitted_fence();
  if (after && after->done()) after = nullptr;
  FencePtr done = scheduler_.make_fence();
  hsa::start_copy(copy.to, copy.from, copy.size, after ? &after->signal() : nullptr, done->signal());
  done->set_submitted(nullptr, 0);
  if (!last_copy_) kernel_before_copy_ = after;
  scheduler_.copies_.push_back(
      {done, std::move(after), copy.to.gpu != nullptr, kernel_before_copy_, std::move(copy.staging)});
  last_copy_ = std::move(done);
  return true;
}

// If the fence comes after all the stream's unfinished work, the stream just goes on from there, with no packet.
bool Stream::wait(const FencePtr& fence) {
  if (fence->done()) return true;
  if (fence->belongs_to(scheduler_.health())) {
    if (is_known_idle()) {
      queue_ = fence->queue();
      position_ = fence->position();
      if (queue_ == nullptr) last_copy_ = fence;
      return true;
    }
    if (!last_copy_ && fence->queue() == queue_) {
      position_ = std::max(position_, fence->position());
      return true;
    }
    if (fence == last_copy_) return true;
  }
  if (!move_to_end_of_a_queue(true)) return false;
  queue_->wait(fence);
  position_ = queue_->hardware().position();
  return true;
}

bool Stream::signal(const SignalFence& operation) {
  if (!operation.timed && is_known_idle()) {
    operation.fence->signal().complete();
    return true;
  }
  if (!move_to_end_of_a_queue(false)) return false;
  queue_->signal(operation.fence);
  position_ = queue_->hardware().position();
  return true;
}

// A queue waits for a copy only now, when it has to, so that a row of copies stays on the copy engines.
bool Stream::move_to_end_of_a_queue(bool will_wait) {
  if (last_copy_ && last_copy_->done()) last_copy_ = nullptr;
  QueuePool& pool = scheduler_.pool_for(priority_);
  // While other streams wait for a queue, this one must let its own run empty.
  const bool stays =
      is_last_in_queue() && (has_turn_ || !pool.is_contended()) && !(queue_->is_spare() && (will_wait || last_copy_));
  const FencePtr earlier = stays ? last_copy_ : submitted_fence();
  SharedQueue* queue = stays ? queue_ : pool.take_idle(will_wait || earlier);
  if (queue == nullptr || !queue->hardware().has_room()) return false;
  if (earlier) queue->wait(earlier);
  has_turn_ = parked_;
  queue_ = queue;
  position_ = queue->hardware().position();
  last_copy_ = nullptr;
  return true;
}

bool Stream::is_last_in_queue() const {
  return queue_ != nullptr && queue_->ends_at(position_) && queue_->high_priority() == (priority_ < 0);
}

bool Stream::is_known_idle() {
  if (last_copy_ && last_copy_->done()) last_copy_ = nullptr;
  return !last_copy_ && (queue_ == nullptr || queue_->has_passed(position_));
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

}  // namespace cuvee::driver
