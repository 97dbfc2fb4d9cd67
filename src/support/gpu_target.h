#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cuvee {

enum class GpuFamily { rdna2, rdna3 };

// A GPU that cuvee can compile for and simulate.
struct GpuTarget {
  std::string_view name;  // LLVM's processor name, such as gfx1100
  GpuFamily family;
  std::uint32_t major, minor, stepping;
  std::uint32_t wave_size;           // of translated kernels
  std::uint32_t vgprs_per_simd;      // per lane, at that wave size
  std::uint32_t vgpr_granule;        // the unit in which a wave gets them
  std::uint32_t max_waves_per_simd;  // when registers and LDS allow
};

std::span<const GpuTarget> gpu_targets();

// Null if cuvee does not know the GPU.
const GpuTarget* find_gpu_target(std::string_view name);

// Throws an Error that lists the known GPUs.
const GpuTarget& gpu_target(std::string_view name);

}  // namespace cuvee
