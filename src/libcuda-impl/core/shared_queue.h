#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "hsa/queue.h"
#include "libcuda-impl/core/fence.h"

namespace cuvee::driver {

// A hardware queue that streams take turns to write to, under their scheduler's lock.
// Kernels signal nothing: a fence is a packet of its own, written only when someone needs one.
class SharedQueue {
 public:
  enum class Role { regular, spare };

  SharedQueue(const hsa::Gpu& gpu, bool high_priority, Role role, std::shared_ptr<Health> health,
              hsa::Queue::ErrorHandler handler);

  hsa::Queue& hardware() { return queue_; }
  bool high_priority() const { return high_priority_; }
  bool is_spare() const { return role_ == Role::spare; }

  void dispatch(hsa::Dispatch& dispatch);
  void wait(FencePtr fence);
  void signal(FencePtr fence);

  // The earliest fence that follows the first `position` packets.
  FencePtr fence_after(std::uint64_t position);

  // Whether nothing but fences follows the first `position` packets.
  bool ends_at(std::uint64_t position) const { return work_end_ <= position; }
  // These know only what fences have shown. ask_if_idle() writes one if it takes that to find out later.
  bool has_passed(std::uint64_t position);
  bool is_idle() { return has_passed(work_end_); }
  void ask_if_idle() { fence_after(work_end_); }

  // After a failure, lets go whatever waits for this queue.
  void complete_all_fences();

 private:
  // A signal must not be used again until the packets that name it have been passed.
  struct Marker {
    FencePtr fence;
    std::vector<FencePtr> awaited_before;
  };

  void drop_passed_markers();

  std::shared_ptr<Health> health_;
  bool high_priority_;
  Role role_;
  std::deque<Marker> markers_;
  std::vector<FencePtr> awaited_;
  std::uint64_t work_end_ = 0;
  std::uint64_t passed_ = 0;
  std::uint64_t completions_acquired_ = 0;
  hsa::Queue queue_;
};

}  // namespace cuvee::driver
