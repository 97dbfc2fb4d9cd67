#pragma once

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/transfer.h"

namespace cuvee::api {

Copy copy_from(const CUDA_MEMCPY3D& description);

}  // namespace cuvee::api
