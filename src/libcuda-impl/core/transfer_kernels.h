#pragma once

#include "libcuda-impl/core/transfer.h"

// The kernels for what a copy engine does slowly or not at all. They are PTX, and are compiled and cached like any
// other. The addresses are the GPU's.
namespace cuvee::driver {

void launch_copy(Stream& stream, const Copy& copy);
void launch_fill(Stream& stream, const Fill& fill);

}  // namespace cuvee::driver
