// With -rdc=true a program holds PTX for each of its files, and the driver links them.

#include "separate_compilation.h"

static __device__ int own = 1000;
static __device__ __noinline__ int helper(int value) { return value * own; }
__device__ int* pointer_to_counter = &library_counter;

__device__ int program_function(int value) { return helper(value); }

__global__ void use_library(int* results, int index) {
  results[0] = library_function(index);
  results[1] = helper(index) + "program"[index];
  results[2] = library_table[index];
  results[3] = library_operation(7);
  results[4] = library_corners(Square());
  results[5] = library_pointer_to_tripled() == &tripled<int>;
  *pointer_to_counter += 5;
}

int main() {
  const check::DeviceArray<int> results(6);
  use_library<<<1, 1>>>(results, 2);
  CHECK(check::same(results.read(), {2 + 2 + 10 + 'b', 2 * 1000 + 'o', 300, -7, 4, 1}));

  int counter = 0;
  CHECK_OK(cudaMemcpyFromSymbol(&counter, library_counter, sizeof counter));
  CHECK(counter == 15);

  const int factor = 3;
  CHECK_OK(cudaMemcpyToSymbol(own, &factor, sizeof factor));
  library_kernel<<<1, 1>>>(results);
  CHECK(results.read()[0] == 15 * factor);

  const check::DeviceArray<int> values(std::vector{1, 2, 3, 4});
  reverse_and_count<int><<<1, 4>>>(values);
  launch_template_from_library(values);
  CHECK(check::same(values.read(), {9, 18, 27, 36}));
  CHECK_OK(cudaMemcpyFromSymbol(&counter, tally<int>, sizeof counter));
  CHECK(counter == 100 + 2 * 4);
  return check::summary();
}
