#include "libcuda-impl/core/scheduler.h"

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {
namespace {

// A GPU has few queue slots for all processes together, and time-slices them coarsely once there are more queues.
constexpr std::size_t kNormalQueues = 4;
constexpr std::size_t kHighPriorityQueues = 2;
constexpr std::size_t kMaxCopiesInFlight = 1024;

}  // namespace

Scheduler::Scheduler(const hsa::Gpu& gpu, hsa::Queue::ErrorHandler on_error)
    : gpu_(gpu), on_error_(std::move(on_error)) {}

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
  for (const auto& shared : queues_) {
    if (queue == nullptr || queue == &shared->hardware()) running.push_back(shared->hardware().current_kernel_object());
    shared->hardware().stop();
  }
  return running;
}

void Scheduler::set_failed(CUresult error) {
  health_->abandoned = true;
  const std::lock_guard lock(mutex_);
  CUresult healthy = CUDA_SUCCESS;
  health_->error.compare_exchange_strong(healthy, error);
  // The copy engines serve other contexts too, and must not wait for ever.
  for (const auto& shared : queues_) shared->complete_all_fences();
}

void Scheduler::close(std::shared_ptr<void> owner) {
  struct Remains {
    std::shared_ptr<void> owner;
    std::vector<std::shared_ptr<Stream>> streams;
    std::deque<CopyInFlight> copies;
    std::vector<std::unique_ptr<SharedQueue>> queues;
  };
  // Destroyed without the lock: destroying a queue waits for the thread that runs the error handlers.
  auto remains = std::make_unique<Remains>(std::move(owner));
  {
    const std::lock_guard lock(mutex_);
    CUresult healthy = CUDA_SUCCESS;
    health_->error.compare_exchange_strong(healthy, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    remains->streams.swap(streams_);
    remains->copies.swap(copies_);
    remains->queues.swap(queues_);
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

SharedQueue& Scheduler::bind_queue(bool high_priority) {
  SharedQueue* best = nullptr;
  std::size_t count = 0;
  for (const auto& queue : queues_) {
    if (queue->high_priority() != high_priority) continue;
    ++count;
    if (best == nullptr || queue->streams < best->streams) best = queue.get();
  }
  if (best == nullptr || (best->streams > 0 && count < (high_priority ? kHighPriorityQueues : kNormalQueues))) {
    best = queues_.emplace_back(std::make_unique<SharedQueue>(gpu_, high_priority, health_, on_error_)).get();
  }
  ++best->streams;
  return *best;
}

void Scheduler::limit_copies_in_flight() {
  while (!copies_.empty() && !health_->abandoned) {
    const Fence& oldest = *copies_.front().done;
    if (copies_.size() >= kMaxCopiesInFlight ? oldest.wait_briefly() : oldest.done()) {
      copies_.pop_front();
    } else if (copies_.size() < kMaxCopiesInFlight) {
      break;
    }
  }
}

void Scheduler::drop_finished_streams() {
  std::erase_if(streams_, [](const std::shared_ptr<Stream>& stream) { return stream->finished(); });
}

}  // namespace cuvee::driver
