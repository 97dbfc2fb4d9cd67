#include "libcuda-impl/core/shared_queue.h"

#include <algorithm>
#include <utility>

namespace cuvee::driver {
namespace {

constexpr std::size_t kMaxAwaitedPerMarker = 64;

}  // namespace

SharedQueue::SharedQueue(const hsa::Gpu& gpu, bool high_priority, Role role, std::shared_ptr<Health> health,
                         hsa::Queue::ErrorHandler handler)
    : health_(std::move(health)),
      high_priority_(high_priority),
      role_(role),
      queue_(gpu, high_priority, health_->abandoned, std::move(handler)) {}

void SharedQueue::dispatch(hsa::Dispatch& dispatch) {
  const std::uint64_t seen = completions_seen.load();
  dispatch.system_acquire = seen != completions_acquired_ || memory_is_shared.load(std::memory_order_relaxed);
  completions_acquired_ = seen;
  queue_.dispatch(dispatch);
  work_end_ = queue_.position();
}

void SharedQueue::wait(FencePtr fence) {
  awaited_.push_back(std::move(fence));
  queue_.barrier(&awaited_.back()->signal(), nullptr);
  work_end_ = queue_.position();
  // The next kernel acquires too, so that nothing rests on when the firmware applies a barrier's own fence.
  completions_acquired_ = 0;
  if (awaited_.size() >= kMaxAwaitedPerMarker) signal(std::make_shared<Fence>(health_));
}

void SharedQueue::signal(FencePtr fence) {
  drop_passed_markers();
  Fence& added = *markers_.emplace_back(std::move(fence), std::exchange(awaited_, {})).fence;
  queue_.barrier(nullptr, &added.signal());
  added.set_submitted(this, queue_.position());
}

FencePtr SharedQueue::fence_after(std::uint64_t position) {
  if (has_passed(position)) return nullptr;
  const auto found =
      std::ranges::lower_bound(markers_, position, {}, [](const Marker& marker) { return marker.fence->position(); });
  if (found != markers_.end()) return found->fence;
  signal(std::make_shared<Fence>(health_));
  return markers_.back().fence;
}

bool SharedQueue::has_passed(std::uint64_t position) {
  drop_passed_markers();
  return position <= passed_;
}

void SharedQueue::complete_all_fences() {
  for (const Marker& marker : markers_) marker.fence->signal().complete();
}

void SharedQueue::drop_passed_markers() {
  while (!markers_.empty() && markers_.front().fence->done()) {
    passed_ = markers_.front().fence->position();
    markers_.pop_front();
  }
}

}  // namespace cuvee::driver
