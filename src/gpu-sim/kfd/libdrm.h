#pragma once

#include <span>

#include "gpu-sim/kfd/driver.h"
#include "gpu-sim/kfd/imports.h"

// The functions of libdrm and libdrm_amdgpu that ROCr calls, for simulated GPUs.
namespace cuvee::sim::libdrm {

// Call before ROCr can call any of them.
void use(Driver& driver);

std::span<const Redirection> redirections();

// Like open(2).
int open_render_node(int minor);

}  // namespace cuvee::sim::libdrm
