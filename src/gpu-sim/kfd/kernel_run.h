#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gpu-sim/isa/interpreter.h"
#include "gpu-sim/kfd/gpu.h"
#include "gpu-sim/kfd/scheduler.h"

namespace cuvee::sim {

// One dispatch while it runs. Each of its tasks is a slot that holds one workgroup after another.
//
// It starts with a slot per thread, which is fastest. But workgroups may wait for each other, and a card holds
// hundreds at once. So while none finishes, slots are added, up to the number that the card would hold and no more.
class KernelRun : public std::enable_shared_from_this<KernelRun> {
 public:
  KernelRun(Gpu& gpu, const DispatchInfo& info, std::uint64_t resident_limit);

  void start(std::size_t threads, Tasks& tasks);
  void cancel() { stopped_ = true; }

  // The other three are valid once this is true.
  bool ended() const { return slots_ == 0; }
  const std::string& name() const { return name_; }
  const std::optional<Fault>& fault() const { return fault_; }
  const Statistics& statistics() const { return statistics_; }

 private:
  class Slot;

  void add_slot(Tasks& tasks);
  void note_unfinished_slice(bool waiting, Tasks& tasks);
  void fail(Fault fault);

  const Gpu& gpu_;
  std::string name_;
  Dispatch dispatch_;
  std::uint64_t resident_limit_;
  std::atomic<std::uint64_t> next_workgroup_ = 0;
  std::atomic<std::uint64_t> slots_ = 0;
  std::atomic<std::uint64_t> slices_since_finish_ = 0;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::optional<Fault> fault_;
  Statistics statistics_;
};

}  // namespace cuvee::sim
