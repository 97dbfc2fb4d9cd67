#include "separate_compilation.h"

__device__ int library_counter = 10;
__constant__ int library_table[3] = {1, 20, 300};

static __device__ int own = 2;
static __device__ __noinline__ int helper(int value) { return value + own++; }
static __device__ int negated(int value) { return -value; }
__device__ Operation library_operation = negated;

__device__ int library_function(int value) { return helper(value) + library_counter + "library"[value]; }
__device__ int library_corners(const Shape& shape) { return shape.corners(); }
__device__ Operation library_pointer_to_tripled() { return tripled<int>; }

__global__ void library_kernel(int* result) { *result = program_function(library_counter); }

void launch_template_from_library(int* values) { reverse_and_count<<<1, 4>>>(values); }
