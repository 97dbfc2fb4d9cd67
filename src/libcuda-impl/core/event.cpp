#include "libcuda-impl/core/event.h"

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/ipc_event.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {
namespace {

void await(const ipc::EventRecords& records, ipc::EventRecords::Record record, const Context& context) {
  while (!records.wait_briefly(record)) context.check();
}

}  // namespace

FencePtr Event::fence() const {
  const std::lock_guard lock(mutex_);
  return fence_;
}

void Event::record(Stream& stream) {
  require(&stream.context() == context_.get(), CUDA_ERROR_INVALID_HANDLE);
  if (shared_) return record_shared(stream);
  FencePtr fence = timed_ ? stream.timed_fence() : stream.ordered_fence();
  const std::lock_guard lock(mutex_);
  fence_.swap(fence);
}

// The record ends after a failure too, so that no other process waits for ever.
void Event::record_shared(Stream& stream) {
  std::optional<ipc::EventRecords::Record> record;
  for (context_->check(); !(record = shared_->begin()); context_->check()) shared_->wait_briefly(shared_->latest());
  try {
    stream.enqueue(HostTask{[records = shared_, pending = *record](CUresult) { records->end(pending); }});
  } catch (...) {
    shared_->end(*record);
    throw;
  }
}

void Event::hold_up(Stream& stream) const {
  if (!shared_) return stream.enqueue(WaitFence{fence()});
  const ipc::EventRecords::Record record = shared_->latest();
  if (shared_->has_ended(record)) return;
  stream.enqueue(HostTask{
      [records = shared_, record, &context = stream.context()](CUresult) { await(*records, record, context); }});
}

void Event::record_whole_context() {
  std::vector<FencePtr> fences = context_->scheduler().fence_all_streams();
  const std::shared_ptr<Stream> joined = Stream::create(context_, Stream::Kind::service);
  for (FencePtr& fence : fences) joined->enqueue(WaitFence{std::move(fence)});
  record(*joined);
  joined->destroy();
}

void Event::hold_up(Context& context) const {
  FencePtr last = fence();
  if (shared_) {
    const std::shared_ptr<Stream> waiter = Stream::create(context_, Stream::Kind::service);
    hold_up(*waiter);
    last = waiter->fence();
    waiter->destroy();
  }
  if (last) context.scheduler().hold_up_all_streams(last);
}

bool Event::done() const {
  const FencePtr last = fence();
  const bool passed = shared_ ? shared_->has_ended(shared_->latest()) : !last || last->done();
  context_->check();
  return passed;
}

void Event::synchronize() const {
  if (shared_) await(*shared_, shared_->latest(), *context_);
  context_->wait(fence());
}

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
