// The checks that run cuvee-probe on cuvee.
#pragma once

#include <optional>
#include <string>

#include "cuvee/doctor/child.h"
#include "cuvee/doctor/finding.h"

namespace cuvee::doctor {

struct GpuFindings {
  Findings findings;
  std::optional<std::string> first_target;  // of GPU 0, if it ran a kernel
};

// ROCr, and a kernel on each GPU.
GpuFindings check_gpus(Runner& runner);

Outcome run_a_kernel(Runner& runner, unsigned gpu);

}  // namespace cuvee::doctor
