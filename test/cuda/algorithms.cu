// The kernels that every CUDA course teaches, against the host.

#include "check.h"

using check::DeviceArray;
using check::random_values;
using check::same;

constexpr int kTile = 16;

__global__ void multiply_tiled(float* c, const float* a, const float* b, int rows, int columns, int depth) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const int row = blockIdx.y * kTile + threadIdx.y, column = blockIdx.x * kTile + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < depth; start += kTile) {
    const int a_column = start + threadIdx.x, b_row = start + threadIdx.y;
    a_tile[threadIdx.y][threadIdx.x] = row < rows && a_column < depth ? a[row * depth + a_column] : 0;
    b_tile[threadIdx.y][threadIdx.x] = b_row < depth && column < columns ? b[b_row * columns + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum = fmaf(a_tile[threadIdx.y][k], b_tile[k][threadIdx.x], sum);
    __syncthreads();
  }
  if (row < rows && column < columns) c[row * columns + column] = sum;
}

void a_tiled_matrix_product_is_exact() {
  const int rows = 70, columns = 45, depth = 83;
  const auto a = random_values<float>(rows * depth, -1, 1), b = random_values<float>(depth * columns, -1, 1);
  std::vector<float> expected(rows * columns);
  for (int index = 0; index < rows * columns; ++index) {
    for (int k = 0; k < depth; ++k) {
      expected[index] = fmaf(a[index / columns * depth + k], b[k * columns + index % columns], expected[index]);
    }
  }
  const DeviceArray<float> device_a(a), device_b(b), c(expected.size());
  multiply_tiled<<<dim3(3, 5), dim3(kTile, kTile)>>>(c, device_a, device_b, rows, columns, depth);
  CHECK(same(c.read(), expected));
}

__device__ long long sum_of_warp(long long value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
  return value;
}

__global__ void reduce_by_shuffles(unsigned long long* total, const int* values, int count) {
  __shared__ long long of_warp[32];
  long long sum = 0;
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) {
    sum += values[index];
  }
  sum = sum_of_warp(sum);
  if (threadIdx.x % warpSize == 0) of_warp[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x >= warpSize) return;
  sum = sum_of_warp(threadIdx.x < blockDim.x / warpSize ? of_warp[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

void a_shuffle_reduction_gives_the_sum() {
  const auto values = random_values<int>(100003, -1e9, 2e9);
  unsigned long long expected = 0;
  for (const int value : values) expected += value;
  const DeviceArray<int> device_values(values);
  const DeviceArray<unsigned long long> total(std::vector<unsigned long long>{0});
  reduce_by_shuffles<<<13, 192>>>(total, device_values, values.size());
  CHECK(same(total.read(), {expected}));
}

__global__ void count_bytes(unsigned* histogram, const unsigned char* bytes, int count) {
  __shared__ unsigned of_block[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) of_block[bin] = 0;
  __syncthreads();
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) {
    atomicAdd(&of_block[bytes[index]], 1);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&histogram[bin], of_block[bin]);
}

void an_atomic_histogram_loses_no_count() {
  auto bytes = random_values<unsigned char>(60001, 0, 256);
  for (int index = 0; index < 5000; ++index) bytes[index] = 200;
  std::vector<unsigned> expected(256);
  for (const unsigned char byte : bytes) ++expected[byte];
  const DeviceArray<unsigned char> device_bytes(bytes);
  const DeviceArray<unsigned> histogram(256);
  CHECK_OK(cudaMemset(histogram, 0, 256 * sizeof(unsigned)));
  count_bytes<<<20, 96>>>(histogram, device_bytes, bytes.size());
  CHECK(same(histogram.read(), expected));
}

__global__ void scan_blocks(int* values, int* block_sums, int count) {
  extern __shared__ int running[];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  running[threadIdx.x] = index < count ? values[index] : 0;
  for (int offset = 1; offset < blockDim.x; offset *= 2) {
    __syncthreads();
    const int earlier = threadIdx.x >= offset ? running[threadIdx.x - offset] : 0;
    __syncthreads();
    running[threadIdx.x] += earlier;
  }
  if (index < count) values[index] = running[threadIdx.x];
  if (block_sums != nullptr && threadIdx.x == blockDim.x - 1) block_sums[blockIdx.x] = running[threadIdx.x];
}

__global__ void add_earlier_blocks(int* values, const int* block_sums, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (blockIdx.x > 0 && index < count) values[index] += block_sums[blockIdx.x - 1];
}

void a_scan_in_three_launches_gives_running_sums() {
  const int count = 20011, threads = 256, blocks = (count + threads - 1) / threads;
  auto expected = random_values<int>(count, -1000, 1000);
  const DeviceArray<int> values(expected), block_sums(blocks);
  for (int index = 1; index < count; ++index) expected[index] += expected[index - 1];
  scan_blocks<<<blocks, threads, threads * sizeof(int)>>>(values, block_sums, count);
  scan_blocks<<<1, blocks, blocks * sizeof(int)>>>(block_sums, nullptr, blocks);
  add_earlier_blocks<<<blocks, threads>>>(values, block_sums, count);
  CHECK(same(values.read(), expected));
}

__host__ __device__ float relaxed(const float* grid, int x, int y, int width, int height) {
  const float* cell = grid + y * width + x;
  if (x == 0 || y == 0 || x == width - 1 || y == height - 1) return *cell;
  return (cell[-1] + cell[1] + cell[-width] + cell[width]) * 0.25F;
}

__global__ void relax(float* next, const float* grid, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) next[y * width + x] = relaxed(grid, x, y, width, height);
}

void each_step_of_a_stencil_sees_the_one_before() {
  const int width = 67, height = 41;
  auto expected = random_values<float>(width * height, 0, 100);
  const DeviceArray<float> even(expected), odd(expected.size());
  for (int step = 0; step < 20; ++step) {
    relax<<<dim3(3, 6), dim3(32, 8)>>>(step % 2 ? even : odd, step % 2 ? odd : even, width, height);
    const std::vector<float> before = expected;
    for (int cell = 0; cell < width * height; ++cell) {
      expected[cell] = relaxed(before.data(), cell % width, cell / width, width, height);
    }
  }
  CHECK(same(even.read(), expected));
}

// Bodies are (x, y, z, mass), and their pull ripples with distance.
template <class Real>
__host__ __device__ Real pull_along_x(const float4* bodies, int count, int index) {
  Real pull = 0;
  for (int other = 0; other < count; ++other) {
    const Real x = Real(bodies[other].x) - bodies[index].x;
    const Real y = Real(bodies[other].y) - bodies[index].y;
    const Real z = Real(bodies[other].z) - bodies[index].z;
    const Real squared = x * x + y * y + z * z + 1;
    if constexpr (sizeof(Real) == sizeof(float)) {
      pull += bodies[other].w * x * sinf(sqrtf(squared)) / squared;
    } else {
      pull += bodies[other].w * x * sin(sqrt(squared)) / squared;
    }
  }
  return pull;
}

template <class Real>
__global__ void attract(Real* pulls, const float4* bodies, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) pulls[index] = pull_along_x<Real>(bodies, count, index);
}

// The host works in double precision. Each of the 150 terms is below 1, and off by a few units in its last place.
template <class Real>
void n_body_forces_are_within_rounding_of_the_host(double tolerance) {
  const int count = 150;
  std::vector<float4> bodies(count);
  for (float4& body : bodies) {
    const auto place = random_values<float>(3, -8, 8);
    body = {place[0], place[1], place[2], static_cast<float>(drand48())};
  }
  std::vector<Real> expected(count);
  for (int index = 0; index < count; ++index) expected[index] = pull_along_x<double>(bodies.data(), count, index);
  const DeviceArray<float4> device_bodies(bodies);
  const DeviceArray<Real> pulls(count);
  attract<Real><<<3, 64>>>(pulls, device_bodies, count);
  CHECK(same(pulls.read(), expected, tolerance));
}

__host__ __device__ double blend(double a, double b) { return fma(a, b, sqrt(fabs(a))) / (b - floor(a) + 0.5); }

__global__ void blend_doubles(double* a, const double* b) { a[threadIdx.x] = blend(a[threadIdx.x], b[threadIdx.x]); }

void double_precision_is_exact() {
  auto expected = random_values<double>(500, -1e6, 1e6);
  const auto b = random_values<double>(500, -1e-3, 1e9);
  const DeviceArray<double> device_a(expected), device_b(b);
  for (int index = 0; index < 500; ++index) expected[index] = blend(expected[index], b[index]);
  blend_doubles<<<1, 500>>>(device_a, device_b);
  CHECK(same(device_a.read(), expected));
}

int main() {
  a_tiled_matrix_product_is_exact();
  a_shuffle_reduction_gives_the_sum();
  an_atomic_histogram_loses_no_count();
  a_scan_in_three_launches_gives_running_sums();
  each_step_of_a_stencil_sees_the_one_before();
  n_body_forces_are_within_rounding_of_the_host<float>(1e-5);
  n_body_forces_are_within_rounding_of_the_host<double>(1e-13);
  double_precision_is_exact();
  return check::summary();
}
