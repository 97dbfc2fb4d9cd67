#include "gpu-sim/kfd/dispatch_limits.h"

#include <algorithm>
#include <cstring>

#include "support/format.h"

namespace cuvee::sim {
namespace {

constexpr std::uint64_t kMaxWorkgroupSize = 1024;
constexpr std::uint64_t kKernargAlignment = 16;

std::uint64_t workgroup_size(const hsa_kernel_dispatch_packet_t& packet) {
  return std::uint64_t{packet.workgroup_size_x} * packet.workgroup_size_y * packet.workgroup_size_z;
}

std::uint32_t round_up(std::uint32_t value, std::uint32_t unit) { return (value + unit - 1) / unit * unit; }

// ROCr's "correct" count for cooperative launches, which it gives with HSA_COOP_CU_COUNT=1.
std::uint32_t reliable_compute_units(const Gpu& gpu) {
  const std::uint32_t all = gpu.card().compute_units;
  return gpu.target().processor == "gfx90a" ? all / 8 * 8 - 8 : all;
}

}  // namespace

void check_dispatch(const GpuTarget& target, const hsa_kernel_dispatch_packet_t& packet, std::string_view kernel) {
  const auto reject = [&](QueueException exception, const std::string& reason) {
    throw QueueError{exception, cuvee::format("cannot dispatch kernel {}: {}", kernel, reason)};
  };
  const std::uint32_t dimensions = packet.setup & 3;
  const bool uses_y = packet.grid_size_y != 1 || packet.workgroup_size_y != 1;
  const bool uses_z = packet.grid_size_z != 1 || packet.workgroup_size_z != 1;
  if (dimensions < (uses_z ? 3U : uses_y ? 2U : 1U)) {
    reject(QueueException::invalid_dimensions,
           cuvee::format("its sizes need more than the {} dimensions that the packet declares", dimensions));
  }
  if (workgroup_size(packet) == 0 || workgroup_size(packet) > kMaxWorkgroupSize) {
    reject(QueueException::invalid_workgroup_size,
           cuvee::format("a workgroup has 1 to {} work-items, not {}", kMaxWorkgroupSize, workgroup_size(packet)));
  }
  if (packet.group_segment_size > target.lds_bytes) {
    reject(QueueException::invalid_group_segment, cuvee::format("a workgroup has at most {} bytes of LDS, not {}",
                                                                target.lds_bytes, packet.group_segment_size));
  }
  if (packet.kernel_object == 0 || packet.kernel_object % sizeof(KernelDescriptor) != 0) {
    reject(QueueException::invalid_code, cuvee::format("{:#x} is no address for a descriptor", packet.kernel_object));
  }
  if (reinterpret_cast<std::uint64_t>(packet.kernarg_address) % kKernargAlignment != 0) {
    reject(QueueException::unsupported_packet,
           cuvee::format("its arguments are not aligned to {} bytes", kKernargAlignment));
  }
}

std::uint32_t waves_per_workgroup(const hsa_kernel_dispatch_packet_t& packet, const KernelDescriptor& descriptor) {
  const std::uint32_t wave_size = descriptor_wave_size(descriptor);
  return round_up(workgroup_size(packet), wave_size) / wave_size;
}

std::uint64_t resident_workgroups(const Gpu& gpu, const hsa_kernel_dispatch_packet_t& packet,
                                  const KernelDescriptor& descriptor) {
  constexpr std::uint32_t kLdsGranule = 512;
  const GpuTarget& target = gpu.target();
  std::uint32_t per_processor = descriptor_waves_per_simd(target, descriptor) * GpuTarget::kSimdsPerProcessor /
                                waves_per_workgroup(packet, descriptor);
  if (packet.group_segment_size != 0) {
    const std::uint32_t lds = round_up(packet.group_segment_size, kLdsGranule);
    per_processor = std::min(per_processor, target.lds_bytes * target.units_per_processor() / lds);
  }
  return std::uint64_t{per_processor} * (reliable_compute_units(gpu) / target.units_per_processor());
}

}  // namespace cuvee::sim
