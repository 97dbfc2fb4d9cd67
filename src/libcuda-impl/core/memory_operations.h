#pragma once

#include <span>

#include "libcuda-impl/cuda_api.h"

// cuStreamWaitValue32 and its kin.
namespace cuvee::driver {

class Stream;

void check(std::span<const CUstreamBatchMemOpParams> operations);
void run(Stream& stream, std::span<const CUstreamBatchMemOpParams> operations);

}  // namespace cuvee::driver
