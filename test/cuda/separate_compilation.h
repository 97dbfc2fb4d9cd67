#pragma once

#include "check.h"

// Each file that includes this has its own copy of these, and the linker must keep one.
template <class T>
__device__ T tally = 100;

template <class T>
__device__ __noinline__ T tripled(T value) {
  return 3 * value;
}

template <class T>
__global__ void reverse_and_count(T* values) {
  __shared__ T tile[4];
  tile[threadIdx.x] = tripled(values[threadIdx.x]);
  __syncthreads();
  values[threadIdx.x] = tile[3 - threadIdx.x];
  atomicAdd(&tally<T>, 1);
}

struct Shape {
  __device__ virtual int corners() const = 0;
};

struct Square : Shape {
  __device__ int corners() const override { return 4; }
};

using Operation = int (*)(int);

// In separate_compilation_library.cu.
extern __device__ int library_counter;
extern __constant__ int library_table[3];
extern __device__ Operation library_operation;
__device__ int library_function(int value);
__device__ int library_corners(const Shape& shape);
__device__ Operation library_pointer_to_tripled();
__global__ void library_kernel(int* result);
void launch_template_from_library(int* values);

// In separate_compilation.cu.
__device__ int program_function(int value);
