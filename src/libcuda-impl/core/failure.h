#pragma once

#include "libcuda-impl/cuda_api.h"

namespace cuvee::driver {

// A call's failure for which CUDA's error code says all there is to say. Where the user needs a message, throw an
// Error.
struct Failure {
  CUresult result;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(CUresult result) { throw Failure{result}; }

inline void require(bool condition, CUresult result = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) refuse(result);
}

}  // namespace cuvee::driver
