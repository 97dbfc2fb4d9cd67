#include "libcuda-impl/core/event.h"

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {

FencePtr Event::fence() const {
  const std::lock_guard lock(mutex_);
  return fence_;
}

void Event::record(Stream& stream) {
  require(&stream.context() == context_.get(), CUDA_ERROR_INVALID_HANDLE);
  FencePtr fence = timed_ ? stream.timed_fence() : stream.ordered_fence();
  const std::lock_guard lock(mutex_);
  fence_.swap(fence);
}

void Event::hold_up(Stream& stream) const { stream.enqueue(WaitFence{fence()}); }

void Event::record_whole_context() {
  std::vector<FencePtr> fences = context_->scheduler().fence_all_streams();
  const std::shared_ptr<Stream> joined = Stream::create(context_, Stream::Kind::service);
  for (FencePtr& fence : fences) joined->enqueue(WaitFence{std::move(fence)});
  record(*joined);
  joined->destroy();
}

void Event::hold_up(Context& context) const {
  if (const FencePtr last = fence()) context.scheduler().hold_up_all_streams(last);
}

bool Event::done() const {
  const FencePtr last = fence();
  const bool passed = !last || last->done();
  context_->check();
  return passed;
}

void Event::synchronize() const { context_->wait(fence()); }

float Event::milliseconds_since(const Event& start) const {
  const FencePtr first = start.fence();
  const FencePtr last = fence();
  require(start.timed_ && timed_ && first && last && start.context_ == context_, CUDA_ERROR_INVALID_HANDLE);
  const bool passed = first->done() && last->done();
  context_->check();
  require(passed, CUDA_ERROR_NOT_READY);
  // The later first: reading it may make ROCr adjust its clock, which must then hold for both.
  const hsa::Gpu& gpu = context_->device().gpu();
  const std::uint64_t end = last->signal().completion_time(gpu);
  const auto ticks = static_cast<std::int64_t>(end - first->signal().completion_time(gpu));
  return static_cast<float>(static_cast<double>(ticks) * 1000 / static_cast<double>(hsa::system().ticks_per_second));
}

}  // namespace cuvee::driver
