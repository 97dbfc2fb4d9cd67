// What the tests of the fatbinary reader, the JIT and the cuvee command work on.

#include "sample.h"

__device__ int counter = 7;
__device__ int zeros[100];
__constant__ double weights[3] = {0.5, 1.5, 2.5};
__device__ int* middle = &zeros[50];
__managed__ short shared_with_host = 3;

extern "C" __global__ void scale(float* values, float factor) { values[threadIdx.x] *= factor; }

extern "C" __global__ void __launch_bounds__(128, 2) padded(char first, Mixed mixed, short third, double* result) {
  *result = first + mixed.small + mixed.large + third + weights[threadIdx.x];
}

extern "C" __global__ void reverse(int* values) {
  __shared__ int tile[96];
  tile[threadIdx.x] = values[threadIdx.x] + counter;
  __syncthreads();
  values[threadIdx.x] = tile[95 - threadIdx.x] + *middle;
}
