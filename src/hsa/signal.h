#pragma once

#include <chrono>
#include <cstdint>

#include "hsa/system.h"

namespace cuvee::hsa {

// A one-shot flag that the host, a queue or a copy engine sets and that each can wait for. It starts as done.
class Signal {
 public:
  Signal();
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

  // When `gpu` finished the packet that completed this signal, in System::ticks_per_second.
  std::uint64_t completion_time(const Gpu& gpu) const;

 private:
  hsa_signal_t handle_{};
};

}  // namespace cuvee::hsa
