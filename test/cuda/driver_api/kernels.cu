#ifndef WITHOUT_TOOLKIT  // for which selftest/builtins.h stands in
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#endif

struct Mixed {
  char letter;
  double number;
  short small;
};

struct Large {
  int values[1000];
};

extern "C" {

__device__ int counter = 5;
__device__ int* counter_pointer = &counter;
__device__ char blank[3 << 20];
__constant__ int table[4] = {10, 20, 30, 40};
__managed__ int shared_with_host = 7;

__global__ void nothing() {}

__global__ void store(int* to, int value) { *to = value; }

// The order of such calls shows in the result.
__global__ void append_digit(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void add(int* values, int amount, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] += amount;
}

__global__ void raise_to_thread(int* value) { atomicMax(value, threadIdx.x); }

__global__ void mix(unsigned* to, const unsigned* a, const unsigned* b) { *to = *a * 3 + *b + 1; }

__global__ void set_condition(cudaGraphConditionalHandle condition, const int* value) {
  cudaGraphSetConditional(condition, *value);
}

__global__ void count_down(cudaGraphConditionalHandle condition, int* rounds) {
  cudaGraphSetConditional(condition, --*rounds > 0);
}

// Runs until the host lets it end.
__global__ void wait_for(volatile int* gate) {
  while (*gate == 0) __nanosleep(1000);
}

__global__ void use_variables(int* to) {
  *counter_pointer += table[2];
  *to = counter;
  ++shared_with_host;
}

__global__ void sum_mixed(char first, Mixed mixed, double* to) {
  *to = first + mixed.letter + mixed.number + mixed.small;
}

__global__ void add_ends(Large large, int* to) { *to += large.values[0] + large.values[999]; }

__global__ void report_shape(unsigned* to) {
  atomicAdd(to + 6, 1);
  to[0] = gridDim.x, to[1] = gridDim.y, to[2] = gridDim.z;
  to[3] = blockDim.x, to[4] = blockDim.y, to[5] = blockDim.z;
}

__global__ void use_shared(int* to, int last) {
  __shared__ volatile int fixed[256];
  extern __shared__ volatile int dynamic[];
  fixed[threadIdx.x] = 1;
  dynamic[last] = 20;
  dynamic[0] = 300;
  *to = fixed[threadIdx.x] + dynamic[last] + dynamic[0];
}

__global__ void __launch_bounds__(64) bounded() {}

__device__ __noinline__ int sum_to(int n) {
  volatile int frame[8];
  frame[n % 8] = n;
  return n == 0 ? 0 : sum_to(n - 1) + frame[n % 8];
}

__global__ void recurse(int* to, int depth) { *to = sum_to(depth); }

__global__ void use_stack(int* to, size_t size) {
  volatile char* bytes = static_cast<char*>(alloca(size));
  bytes[0] = 1;
  bytes[size - 1] = 2;
  *to = bytes[0] + bytes[size - 1];
}

__global__ void use_heap(int* to, size_t size) {
  int* memory = static_cast<int*>(malloc(size));
  if (memory != nullptr) memory[size / sizeof(int) - 1] = 1;
  *to = memory != nullptr;
  free(memory);
}

__global__ void greet(int number) { printf("kernel says %d\n", number); }

__global__ void insist(int number) { assert(number == 42); }

__global__ void give_up() { __trap(); }

// Each block reads what the next one wrote before the barrier.
__global__ void rotate(volatile int* values, int rounds) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int next = values[(blockIdx.x + 1) % gridDim.x];
    grid.sync();
    values[blockIdx.x] = next;
    grid.sync();
  }
}
}
