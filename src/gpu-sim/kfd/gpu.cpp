#include "gpu-sim/kfd/gpu.h"

#include <chrono>

#include "support/log.h"

namespace cuvee::sim {

Gpu::Gpu(std::size_t index, const GpuTarget& target, Bus bus, Events& events)
    : id_(gpu_id_of(index)),
      target_(target),
      card_(card_for(target)),
      bus_(bus),
      events_(events),
      interpreter_(target, memory_) {}

void Gpu::report_page_fault(const PageFault& fault, std::string_view message) {
  if (halted_.exchange(true)) return;
  log::error("simulated {}: {}", target_.name, message);
  events_.report({.failure = {.NotPresent = !fault.mapped,
                              .ReadOnly = fault.mapped && !fault.execute,
                              .NoExecute = fault.mapped && fault.execute},
                  .va = fault.address,
                  .gpu_id = id_});
}

std::uint64_t Gpu::clock() {
  using Ticks = std::chrono::duration<std::uint64_t, std::ratio<1, kRealtimeClockHz>>;
  return std::chrono::duration_cast<Ticks>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cuvee::sim
