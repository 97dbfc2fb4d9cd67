// The first include of each source of kernels, which nvcc and clang both build.
#pragma once

#ifdef __HIP__
#include "hip.h"
#elif !defined(WITHOUT_TOOLKIT)  // for which selftest/builtins.h stands in
#include <cuda_fp16.h>
#endif

#define KERNEL extern "C" __global__ void

constexpr unsigned kAllLanes = 0xffffffff;

__device__ __forceinline__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Every lane gets the result.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int bit = 16; bit > 0; bit /= 2) value += __shfl_xor_sync(kAllLanes, value, bit);
  return value;
}

__device__ __forceinline__ float warp_max(float value) {
#pragma unroll
  for (int bit = 16; bit > 0; bit /= 2) value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, bit));
  return value;
}
