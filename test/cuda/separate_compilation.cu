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

// libcudadevrt's two barriers for a whole grid, the first of which Numba uses. Each step reads what another block
// wrote.
__global__ void mirror_rows(int* rows, int steps) {
  const unsigned long long grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
  const int width = gridDim.x * blockDim.x;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 1; step <= steps; ++step, rows += width) {
    rows[width + column] = rows[width - 1 - column] + 1;
    if ((step % 2 == 0 ? cudaCGSynchronize(grid, 0) : cudaCGSynchronizeGrid(grid, 0)) != cudaSuccess) return;
  }
}

static void the_device_runtime_waits_for_the_whole_grid() {
  constexpr int kBlocks = 3, kThreads = 80, kWidth = kBlocks * kThreads;
  int steps = 5;
  auto expected = check::random_values<int>(kWidth * (steps + 1), 0, 1e6);
  const check::DeviceArray<int> rows(expected);
  int* first_row = rows;
  void* arguments[] = {&first_row, &steps};
  CHECK_OK(cudaLaunchCooperativeKernel(mirror_rows, kBlocks, kThreads, arguments));
  for (std::size_t i = kWidth; i < expected.size(); ++i)
    expected[i] = expected[i / kWidth * kWidth - 1 - i % kWidth] + 1;
  CHECK(check::same(rows.read(), expected));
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

  the_device_runtime_waits_for_the_whole_grid();
  return check::summary();
}
