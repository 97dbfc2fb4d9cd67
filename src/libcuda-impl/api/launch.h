#pragma once

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/work.h"

namespace cuvee::api {

// Checks it, and enqueues or captures it.
void launch(CUfunction function_handle, const LaunchShape& shape, CUstream stream_handle, const Parameters& parameters,
            const LaunchHints* hints = nullptr);

// From cuLaunchKernel's last two arguments.
Parameters parameters_from(void** pointers, void** extra);

// Sets an attribute that a launch and a kernel node can both have.
void apply_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value, LaunchShape& shape,
                     LaunchHints& hints);

}  // namespace cuvee::api
