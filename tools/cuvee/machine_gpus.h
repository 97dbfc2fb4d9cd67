#pragma once

#include <vector>

#include "support/gpu_target.h"

namespace cuvee::commands {

// The different chips that a program would be given here: those of CUVEE_SIM, or else the machine's that cuvee knows.
// It does not start ROCr, so it knows none of their modes.
std::vector<const GpuTarget*> machine_gpus();

}  // namespace cuvee::commands
