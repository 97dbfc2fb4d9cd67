#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "libcuda-impl/core/queue_pool.h"

namespace cuvee::driver {

class Stream;

// What a context's streams share: a few hardware queues, the copies in flight, and one lock over all their state.
//
// A packet goes only to a queue in which all that is unfinished is work that it must wait for anyway, and it waits only
// for work that the GPU was given earlier. So no stream holds up another by sharing a queue. What cannot go out yet is
// held back by its stream (see stream.h), and one thread, the dispatcher, sends it when it can.
class Scheduler {
 public:
  Scheduler(const hsa::Gpu& gpu, const hsa::Queue::ErrorHandler& on_error);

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
    bool to_device = false;
    FencePtr kernel;  // that it waits for, perhaps through earlier copies
    std::shared_ptr<void> staging;
  };

  // These need the lock.
  QueuePool& pool_for(int priority) { return pools_[priority < 0 ? 1 : 0]; }
  bool has_room_for_copy();
  void drop_finished_streams();
  void hold_back(std::shared_ptr<Stream> stream);
  bool retry_held_streams(std::unique_lock<std::mutex>& lock);
  void close_unused_spares(std::unique_lock<std::mutex>& lock);

  void run_dispatcher();

  const std::shared_ptr<Health> health_ = std::make_shared<Health>();

  std::mutex mutex_;
  std::array<QueuePool, 2> pools_;
  std::vector<std::shared_ptr<Stream>> streams_;  // destroyed ones too, while they have work
  std::size_t destroyed_streams_ = 0;             // since finished ones were last dropped
  std::vector<std::shared_ptr<Stream>> held_back_;
  std::condition_variable news_for_dispatcher_;
  bool has_dispatcher_ = false;
  std::deque<CopyInFlight> copies_;
  FencePtr last_cooperative_launch_;
  std::vector<FencePtr> holding_up_new_streams_;
  Stream* legacy_stream_ = nullptr;
  std::uint64_t legacy_operations_ = 0;
  bool blocking_streams_have_work_ = false;  // that the legacy stream has not waited for
};

}  // namespace cuvee::driver
