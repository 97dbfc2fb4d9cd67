#pragma once

#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>

#include "gpu-sim/kfd/dispatch_limits.h"
#include "gpu-sim/kfd/gpu.h"
#include "gpu-sim/kfd/kernel_run.h"
#include "gpu-sim/kfd/scheduler.h"
#include "gpu-sim/kfd/stats_file.h"

namespace cuvee::sim {

// The packet processor of one compute queue. It starts each packet as soon as HSA allows: a packet waits for earlier
// ones only if it has the barrier bit, and for signals only if it, or one before it, is a barrier packet.
class AqlQueue final : public Queue {
 public:
  AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& args, std::uint64_t& doorbell, std::size_t threads,
           const StatsFile& stats);

  bool poll(Tasks& spawned) noexcept override;
  void set_suspended(bool suspended) override { suspended_ = suspended; }
  void cancel() override;

 private:
  union Packet;

  // A packet that has started, and whose place in the ring is not free yet.
  struct Started {
    hsa_signal_t completion_signal = {};
    std::uint64_t start_time = 0;
    std::shared_ptr<KernelRun> run;
    bool returns_scratch = false;
    bool completed = false;
  };

  // Scratch comes from ROCr, on request. A large grant serves one dispatch, and is then given back.
  enum class Scratch { settled, requested, in_single_use, returning };

  bool start_next_packet(Tasks& spawned);
  bool start_dispatch(const hsa_kernel_dispatch_packet_t& packet, Started& started, Tasks& spawned);
  bool dependencies_met(const hsa_barrier_and_packet_t& packet, bool needs_all);
  void run_vendor_packet(const Packet& packet);
  bool scratch_is_settled();
  bool complete_packets();
  void check_outcome(const KernelRun& run);
  void retire_completed_packets();
  void report(const QueueError& error);

  std::uint64_t packet_address(std::uint64_t index) const;
  bool has_property(std::uint32_t property) const;

  Gpu& gpu_;
  const StatsFile& stats_;
  std::size_t threads_;
  std::uint64_t queue_address_;
  amd_queue_t& queue_;
  std::uint64_t ring_address_;
  std::uint64_t ring_packets_;
  std::uint64_t save_area_address_;
  std::uint64_t& doorbell_;

  std::uint64_t last_ring_;      // the doorbell's value when it was last seen
  std::uint64_t announced_ = 0;  // the write index at that time
  std::uint64_t next_ = 0;       // the packet to start next
  std::deque<Started> started_;  // from the read index up to next_
  Scratch scratch_ = Scratch::settled;
  bool stopped_ = false;
  std::atomic<bool> suspended_ = false;
};

}  // namespace cuvee::sim
