#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "libcuda-impl/core/shared_queue.h"

namespace cuvee::driver {

class Stream;

// What a context's streams share: a few hardware queues, the copies in flight, and one lock over all their state.
//
// Sharing queues cannot deadlock, because a packet only ever waits for work that the GPU was given earlier. Whatever
// depends on the host (a host function, a value in memory) is held back by its stream; see stream.h.
class Scheduler {
 public:
  Scheduler(const hsa::Gpu& gpu, hsa::Queue::ErrorHandler on_error);

  const Health& health() const { return *health_; }
  FencePtr make_fence() const { return std::make_shared<Fence>(health_); }

  std::vector<FencePtr> fence_all_streams();

  // Makes all later work wait for a fence, on the streams that there are and on new ones.
  void hold_up_all_streams(const FencePtr& fence);

  // See Context::abandon() and Context::set_failed(). The first returns kernel objects.
  std::vector<std::uint64_t> abandon(const hsa::Queue* queue);
  void set_failed(CUresult error);

  // Lets go of the streams and queues. `owner` is what the error handler refers to.
  void close(std::shared_ptr<void> owner);

 private:
  friend class Stream;

  struct CopyInFlight {
    FencePtr done;
    FencePtr after;
    std::shared_ptr<void> staging;
  };

  // These need the lock.
  SharedQueue& bind_queue(bool high_priority);
  void limit_copies_in_flight();
  void drop_finished_streams();

  const hsa::Gpu& gpu_;
  const hsa::Queue::ErrorHandler on_error_;
  const std::shared_ptr<Health> health_ = std::make_shared<Health>();

  std::mutex mutex_;
  std::vector<std::unique_ptr<SharedQueue>> queues_;
  std::vector<std::shared_ptr<Stream>> streams_;  // destroyed ones too, while they have work
  std::deque<CopyInFlight> copies_;
  FencePtr last_cooperative_launch_;
  std::vector<FencePtr> holding_up_new_streams_;
  Stream* legacy_stream_ = nullptr;
  std::uint64_t legacy_operations_ = 0;
  bool blocking_streams_have_work_ = false;  // that the legacy stream has not waited for
};

}  // namespace cuvee::driver
