#pragma once

#include <chrono>
#include <cstdint>

#include "hsa/system.h"

namespace cuvee::hsa {

// A one-shot flag that the host, a queue or a copy engine sets and that each can wait for. It starts as done.
class Signal {
 public:
  Signal();
  // One that the host only polls. It raises no interrupt, and takes none of the 4,096 events that a process can have.
  explicit Signal(const Gpu& consumer);
  ~Signal();
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

  hsa_signal_t handle() const { return handle_; }

  // Nothing may still be waiting for the previous use, so there is nobody to wake.
  void arm() { rocr().hsa_signal_silent_store_screlease(handle_, 1); }
  void complete() { rocr().hsa_signal_store_screlease(handle_, 0); }
  bool done() const { return rocr().hsa_signal_load_scacquire(handle_) <= 0; }

  // Returns done(). There is no wait without a timeout, because a failed queue never completes its signals.
  bool wait(std::chrono::milliseconds timeout) const;

  // When `gpu` began and finished the packet that completed this signal, in System::ticks_per_second.
  using Times = hsa_amd_profiling_dispatch_time_t;
  Times times(const Gpu& gpu) const;
  std::uint64_t completion_time(const Gpu& gpu) const { return times(gpu).end; }

 private:
  hsa_signal_t handle_{};
};

}  // namespace cuvee::hsa
