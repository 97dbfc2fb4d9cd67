#pragma once

#include <hsa/hsa.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "gpu-sim/kfd/gpu.h"

namespace cuvee::sim {

// What a queue can report to ROCr. Each is the kernel driver's exception code.
enum class QueueException {
  wave_abort = 1,
  wave_trap = 2,
  illegal_instruction = 4,
  aperture_violation = 6,
  invalid_dimensions = 16,
  invalid_group_segment = 17,
  invalid_code = 18,
  unsupported_packet = 20,
  invalid_workgroup_size = 21,
  unsupported_vendor_packet = 23,
};

// Thrown to stop a queue for good.
struct QueueError {
  QueueException exception;
  std::string message;
};

using KernelDescriptor = std::array<std::byte, 64>;

// Throws a QueueError if the packet breaks a rule of HSA or a limit of the hardware.
void check_dispatch(const GpuTarget& target, const hsa_kernel_dispatch_packet_t& packet, std::string_view kernel);

std::uint32_t waves_per_workgroup(const hsa_kernel_dispatch_packet_t& packet, const KernelDescriptor& descriptor);

// How many of the packet's workgroups the card has the wave slots, registers and LDS for at once.
std::uint64_t resident_workgroups(const Gpu& gpu, const hsa_kernel_dispatch_packet_t& packet,
                                  const KernelDescriptor& descriptor);

}  // namespace cuvee::sim
