#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "gpu-sim/isa/interpreter.h"
#include "gpu-sim/kfd/events.h"
#include "gpu-sim/kfd/page_table.h"
#include "gpu-sim/kfd/topology.h"

namespace cuvee::sim {

// What the queues of one simulated GPU share.
class Gpu {
 public:
  Gpu(std::size_t index, const GpuTarget& target, Bus bus, Events& events);

  std::uint32_t id() const { return id_; }
  const GpuTarget& target() const { return target_; }
  const Card& card() const { return card_; }
  Bus bus() const { return bus_; }
  // Whether it can map the memory of `owner`.
  bool reaches(const Gpu& owner) const {
    return &owner == this || (!target_.integrated && bus_.peers_map(owner.target_));
  }
  PageTable& memory() { return memory_; }
  Interpreter& interpreter() { return interpreter_; }

  // Wakes whoever waits for this event.
  void interrupt(std::uint32_t event_id) { events_.set(event_id); }

  // Tells the user and ROCr. Linux never again runs a queue of a process on a GPU where it has faulted.
  void report_page_fault(const PageFault& fault, std::string_view message);
  bool halted() const { return halted_; }

  // The counter behind timestamps, which runs at kRealtimeClockHz.
  static std::uint64_t clock();

 private:
  std::uint32_t id_;
  const GpuTarget& target_;
  const Card& card_;
  Bus bus_;
  Events& events_;
  PageTable memory_;
  Interpreter interpreter_;
  std::atomic<bool> halted_ = false;
};

}  // namespace cuvee::sim
