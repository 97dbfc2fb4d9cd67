#pragma once

#include <cstdint>
#include <string>

#include "jit/image.h"

// The text of the driver's own kernels. `cuvee precompile` has it too.
namespace cuvee::driver {

// A kernel moves units of this many bytes, or of a lower power of two.
inline constexpr std::uint64_t kWidestUnit = 16;

jit::Image transfer_image();
std::string transfer_kernel_name(bool copies, std::uint64_t unit);

}  // namespace cuvee::driver
