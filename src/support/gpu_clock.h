#pragma once

#include "support/gpu_target.h"

namespace cuvee {

// The rate of the constant clock that a kernel can read, as LLVM's C library and Linux's soc15_get_xclk have it.
inline std::uint32_t steady_clock_mhz(const GpuTarget& target) {
  if (target.is_rdna() || target.matrix_unit == MatrixUnit::cdna3_mfma || target.processor == "gfx90c") return 100;
  return target.processor == "gfx900" ? 27 : 25;
}

}  // namespace cuvee
