// Arguments, variables, each kind of memory and each shape of launch, against the host.

#include <cstring>
#include <string>

#include "check.h"

using check::DeviceArray;
using check::random_values;
using check::same;

struct Padded {
  char tag;
  double weight;
  short steps[3];
  const int* table;
  bool negate;
};

struct alignas(32) OverAligned {
  int first;
  char last;
};

__global__ void unpack(double* out, char small, Padded padded, short medium, OverAligned aligned, float3 triple,
                       int step) {
  const double values[] = {double(small),
                           double(padded.tag),
                           padded.weight,
                           double(padded.steps[step]),
                           double(padded.table[step]),
                           double(padded.negate),
                           double(medium),
                           double(aligned.first),
                           double(aligned.last),
                           triple.x,
                           triple.z};
  for (int index = 0; index < 11; ++index) out[index] = values[index];
}

void struct_arguments_keep_their_padding() {
  const DeviceArray<int> table(std::vector<int>{10, 20, 30});
  const DeviceArray<double> out(11);
  Padded padded;
  std::memset(&padded, 0xee, sizeof padded);
  padded.tag = 'q';
  padded.weight = 0.1;
  padded.steps[2] = -300;
  padded.table = table;
  padded.negate = true;
  unpack<<<1, 1>>>(out, -5, padded, -1234, OverAligned{77, 'z'}, float3{1.5F, 2.5F, 3.5F}, 2);
  CHECK(same(out.read(), {-5, 'q', 0.1, -300, 30, 1, -1234, 77, 'z', 1.5, 3.5}));
}

__constant__ int weights[4] = {3, 5, 7, 11};
__constant__ int offset;
__device__ int launches;
__device__ int squares[5] = {0, 1, 4, 9, 16};
__device__ int* third_square = &squares[3];

__global__ void use_variables(int* out) {
  out[threadIdx.x] = weights[threadIdx.x] * *third_square + offset;
  if (threadIdx.x == 0) ++launches;
}

__global__ void change_variables() {
  ++launches;
  squares[3] = -1;
}

void variables_are_shared_by_kernels_and_the_host() {
  const DeviceArray<int> out(4);
  use_variables<<<1, 4>>>(out);
  CHECK(same(out.read(), {27, 45, 63, 99}));

  const int hundred = 100;
  CHECK_OK(cudaMemcpyToSymbol(offset, &hundred, sizeof hundred));
  CHECK_OK(cudaMemcpyToSymbol(weights, &hundred, sizeof hundred, 2 * sizeof(int)));
  change_variables<<<1, 1>>>();
  use_variables<<<1, 4>>>(out);
  CHECK(same(out.read(), {97, 95, 0, 89}));

  int count = 0;
  CHECK_OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  CHECK(count == 3);
}

// Reverses its block's values through dynamic shared memory, and adds a neighbour's byte from static shared memory.
__global__ void reverse_block(double* values, int count) {
  __shared__ unsigned char marks[129];
  extern __shared__ double staged[];
  values += blockIdx.x * count;
  for (int index = threadIdx.x; index < count; index += blockDim.x) staged[index] = values[index];
  for (int index = threadIdx.x; index < 129; index += blockDim.x) marks[index] = index + blockIdx.x;
  __syncthreads();
  for (int index = threadIdx.x; index < count; index += blockDim.x) {
    values[index] = staged[count - 1 - index] + marks[index % 129];
  }
}

void static_and_dynamic_shared_memory_do_not_overlap(int count) {
  const auto values = random_values<double>(3 * count, 0, 1);
  std::vector<double> expected;
  for (int index = 0; index < 3 * count; ++index) {
    const int block = index / count, place = index % count;
    expected.push_back(values[block * count + count - 1 - place] + (place % 129 + block));
  }
  const DeviceArray<double> device_values(values);
  reverse_block<<<3, 128, count * sizeof(double)>>>(device_values, count);
  CHECK(same(device_values.read(), expected));
}

// The indices depend on the data, and the array is larger than any GPU's registers.
template <int size>
__host__ __device__ unsigned walk_table(unsigned seed) {
  unsigned table[size];
  for (int index = 0; index < size; ++index) table[index] = seed = seed * 1664525 + 1013904223;
  for (int step = 0; step < 40; ++step) seed = table[(seed >> 8) % size] += seed;
  return seed;
}

template <int size>
__global__ void walk_tables(unsigned* seeds) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  seeds[index] = walk_table<size>(seeds[index]);
}

template <int size>
void each_thread_has_its_own_local_array() {
  auto expected = random_values<unsigned>(3 * 70, 0, 4e9);
  const DeviceArray<unsigned> seeds(expected);
  for (unsigned& seed : expected) seed = walk_table<size>(seed);
  walk_tables<size><<<3, 70>>>(seeds);
  CHECK(same(seeds.read(), expected));
}

__host__ __device__ unsigned long long label(uint3 block, uint3 thread) {
  return (((((block.z * 16ULL + block.y) * 16 + block.x) * 1024 + thread.z) * 1024) + thread.y) * 1024 + thread.x;
}

// Each thread writes the label of the thread opposite it in its block, which it learns through a barrier.
__global__ void label_threads(unsigned long long* out) {
  __shared__ unsigned long long labels[1024];
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  labels[thread] = label(blockIdx, threadIdx);
  __syncthreads();
  out[block * threads + thread] = labels[threads - 1 - thread] + gridDim.z;
}

uint3 position(unsigned index, dim3 size) { return {index % size.x, index / size.x % size.y, index / size.x / size.y}; }

void every_thread_of_a_grid_runs(dim3 grid, dim3 block) {
  std::vector<unsigned long long> expected;
  for (unsigned block_index = 0; block_index < grid.x * grid.y * grid.z; ++block_index) {
    for (unsigned thread = block.x * block.y * block.z; thread-- > 0;) {
      expected.push_back(label(position(block_index, grid), position(thread, block)) + grid.z);
    }
  }
  const DeviceArray<unsigned long long> out(expected.size());
  label_threads<<<grid, block>>>(out);
  CHECK(same(out.read(), expected));
}

// An exception passes through the program's own C++ runtime, whichever one the driver has loaded since.
void the_programs_exceptions_still_work() {
  bool caught = false;
  try {
    std::stoi("not a number");
  } catch (const std::exception&) {
    caught = true;
  }
  CHECK(caught);
}

int main() {
  struct_arguments_keep_their_padding();
  variables_are_shared_by_kernels_and_the_host();
  for (const int count : {1, 1000, 6000}) static_and_dynamic_shared_memory_do_not_overlap(count);
  each_thread_has_its_own_local_array<700>();
  each_thread_has_its_own_local_array<4000>();
  for (const unsigned threads : {1, 105, 1024}) every_thread_of_a_grid_runs(5, threads);
  for (const dim3 block : {dim3(1, 1, 1), dim3(7, 5, 3), dim3(4, 4, 64), dim3(1, 1024)}) {
    every_thread_of_a_grid_runs(dim3(3, 2, 4), block);
  }
  the_programs_exceptions_still_work();
  return check::summary();
}
