#pragma once

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/work.h"

namespace cuvee::api {

// From cuLaunchKernel's last two arguments.
Parameters parameters_from(void** pointers, void** extra);

// Sets an attribute that a launch and a kernel node can both have.
void apply_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value, LaunchShape& shape,
                     LaunchHints& hints);

}  // namespace cuvee::api
