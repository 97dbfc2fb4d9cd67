#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "gpu-sim/kfd/gpu.h"
#include "gpu-sim/kfd/scheduler.h"

namespace cuvee::sim {

// A copy engine's queue. It runs its commands one after another, beside everything else on the GPU.
class SdmaQueue final : public Queue, public std::enable_shared_from_this<SdmaQueue> {
 public:
  SdmaQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& args, std::uint64_t& doorbell);

  bool poll(Tasks& spawned) noexcept override;
  void set_suspended(bool suspended) override { suspended_ = suspended; }
  void cancel() override { stopped_ = true; }

 private:
  class Burst;

  // Runs `work`, and turns what it throws into a fault of the GPU.
  void guarded(const auto& work) noexcept;

  bool has_runnable_command();
  bool condition_holds();
  void run_commands();
  std::uint32_t run_command();  // returns its length in words
  void copy(std::uint64_t to, std::uint64_t from, std::uint64_t size);
  void copy_box();
  void fill();

  // Of the command at the read pointer.
  std::uint32_t word(std::uint32_t index) const;
  std::uint64_t quadword(std::uint32_t index) const;

  Gpu& gpu_;
  std::uint64_t ring_address_;
  std::uint64_t ring_size_;
  std::uint64_t& doorbell_;      // like the read pointer, a count of bytes that never wraps
  std::uint64_t& read_pointer_;  // ROCr's copy of position_
  std::uint64_t position_ = 0;
  std::uint64_t bytes_moved_ = 0;  // in this time slice
  std::atomic<bool> has_task_ = false;
  std::atomic<bool> suspended_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace cuvee::sim
