#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu-sim/isa/gpu_memory.h"

namespace cuvee::sim {

// The name given to ROCr's own copy and fill kernels, which are in no code object.
inline constexpr std::string_view kUnnamedKernel = "<ROCr>";

// The kernel whose descriptor is at this address. ROCr loads a code object at the start of an allocation of its own,
// with its ELF header and dynamic symbols, so the name is there to be read.
std::string kernel_name(const GpuMemory& memory, std::uint64_t descriptor_address);

}  // namespace cuvee::sim
