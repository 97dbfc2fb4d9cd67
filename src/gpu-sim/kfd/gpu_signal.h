#pragma once

#include <hsa/amd_hsa_signal.h>

#include <cstdint>

#include "gpu-sim/kfd/gpu.h"

namespace cuvee::sim {

// An HSA signal, as the packet processor reaches it. It throws a PageFault if the GPU cannot.
class Signal {
 public:
  Signal(Gpu& gpu, hsa_signal_t handle)
      : gpu_(gpu), signal_(gpu.memory().at<amd_signal_t>(handle.handle, Access::write)) {}

  std::int64_t load() const { return shared(signal_.value).load(); }

  void store(std::int64_t value) {
    update([&] { shared(signal_.value).store(value); });
  }

  void decrement() {
    update([&] { shared(signal_.value).fetch_sub(1); });
  }

  void set_times(std::uint64_t start, std::uint64_t end) {
    signal_.start_ts = start;
    signal_.end_ts = end;
  }

 private:
  // The host may destroy the signal as soon as it sees the new value, so the other fields are read first.
  void update(const auto& change_value) {
    const std::uint64_t mailbox = signal_.event_mailbox_ptr;
    const std::uint32_t event_id = signal_.event_id;
    change_value();
    if (mailbox == 0) return;
    shared(gpu_.memory().at<std::uint64_t>(mailbox, Access::write)).store(event_id);
    gpu_.interrupt(event_id);
  }

  Gpu& gpu_;
  amd_signal_t& signal_;
};

}  // namespace cuvee::sim
