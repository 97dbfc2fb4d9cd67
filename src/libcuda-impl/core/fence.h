#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "hsa/signal.h"
#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {

class SharedQueue;

// Whether a context can still do work. Fences share it, because they can outlive their context.
struct Health {
  std::atomic<bool> abandoned{false};  // its queues take no more packets; `error` is about to be set
  std::atomic<CUresult> error{CUDA_SUCCESS};

  // Throws the sticky error, or that the process is exiting.
  void check() const;
};

// A point in a stream that the host, a hardware queue or a copy engine can wait for.
class Fence {
 public:
  explicit Fence(std::shared_ptr<const Health> health);
  ~Fence();

  // True also after the context failed.
  bool done() const;
  bool wait_briefly() const;

  // Throws the context's sticky error.
  void wait() const;
  // Until it is done, or never will be.
  void wait_until_over() const;

  hsa::Signal& signal() const { return *signal_; }

  // Says that the GPU will complete the fence with no more help from the host: as packet `position` of `queue`, or
  // on a copy engine if that is null. Only then may a hardware queue wait for it.
  void set_submitted(SharedQueue* queue, std::uint64_t position);
  bool submitted() const { return submitted_.load(std::memory_order_acquire); }
  bool belongs_to(const Health& context) const { return health_.get() == &context; }
  // It may be gone once the fence is done.
  SharedQueue* queue() const { return queue_; }
  std::uint64_t position() const { return position_; }

 private:
  bool note(bool done) const;

  std::shared_ptr<const Health> health_;
  std::unique_ptr<hsa::Signal> signal_;
  mutable std::atomic<bool> seen_done_{false};
  std::atomic<bool> submitted_{false};
  SharedQueue* queue_ = nullptr;
  std::uint64_t position_ = 0;
};

// Null stands for a point that has been passed.
using FencePtr = std::shared_ptr<Fence>;

// Grows whenever the host learns that some work has finished. That work may have written device memory behind a GPU's
// caches, so the next kernel on each queue acquires at system scope.
inline std::atomic<std::uint64_t> completions_seen{1};

// Set once device memory is shared with another process, whose work this one does not see finish. From then on every
// kernel acquires at system scope.
inline std::atomic<bool> memory_is_shared{false};

}  // namespace cuvee::driver
