#pragma once

#include "gpu-sim/kfd/driver.h"

namespace cuvee::sim {

// Sends ROCr's calls for the kernel driver, its files and libdrm to this driver, for the rest of the process's life.
void install_hooks(void* rocr, Driver& driver);

}  // namespace cuvee::sim
