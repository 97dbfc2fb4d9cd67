// Dense and sparse matrix products. Matrices are row-major.
#include "device.h"

namespace {

template <class T>
__device__ void tiled_product(int n, int k, const T* a, const T* b, T* c) {
  __shared__ T a_tile[16][16], b_tile[16][16];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  T sum = 0;
  for (int first = 0; first < k; first += 16) {
    a_tile[y][x] = a[row * k + first + x];
    b_tile[y][x] = b[(first + y) * n + column];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

}  // namespace

KERNEL sgemm_tiled(int n, int k, const float* a, const float* b, float* c) { tiled_product(n, k, a, b, c); }
KERNEL dgemm_tiled(int n, int k, const double* a, const double* b, double* c) { tiled_product(n, k, a, b, c); }

// A block makes 128 x 128 of the result, and each thread 8 x 8 of that.
KERNEL __launch_bounds__(256)
    sgemm_registers(int n, int k, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
  __shared__ __align__(16) float a_tile[8][128];
  __shared__ __align__(16) float b_tile[8][128];
  const int t = threadIdx.x, x = t % 16 * 8, y = t / 16 * 8;
  a += (blockIdx.y * 128 + t / 2) * k + t % 2 * 4;
  b += t / 32 * n + blockIdx.x * 128 + t % 32 * 4;
  float sums[8][8] = {};
  for (int first = 0; first < k; first += 8, a += 8, b += 8 * n) {
    const float4 part = *reinterpret_cast<const float4*>(a);
    a_tile[t % 2 * 4][t / 2] = part.x;
    a_tile[t % 2 * 4 + 1][t / 2] = part.y;
    a_tile[t % 2 * 4 + 2][t / 2] = part.z;
    a_tile[t % 2 * 4 + 3][t / 2] = part.w;
    *reinterpret_cast<float4*>(&b_tile[t / 32][t % 32 * 4]) = *reinterpret_cast<const float4*>(b);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 8; ++step) {
#pragma unroll
      for (int i = 0; i < 64; ++i) sums[i / 8][i % 8] += a_tile[step][y + i / 8] * b_tile[step][x + i % 8];
    }
    __syncthreads();
  }
  c += (blockIdx.y * 128 + y) * n + blockIdx.x * 128 + x;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const float* four = &sums[i / 2][i % 2 * 4];
    *reinterpret_cast<float4*>(c + i / 2 * n + i % 2 * 4) = {four[0], four[1], four[2], four[3]};
  }
}

KERNEL spmv_thread_per_row(int rows, const int* __restrict__ starts, const int* __restrict__ columns,
                           const float* __restrict__ values, const float* __restrict__ x, float* __restrict__ y) {
  const int row = thread_number();
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  y[row] = sum;
}

KERNEL spmv_warp_per_row(int rows, const int* __restrict__ starts, const int* __restrict__ columns,
                         const float* __restrict__ values, const float* __restrict__ x, float* __restrict__ y) {
  const int row = thread_number() / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row] + lane; i < starts[row + 1]; i += 32) sum += values[i] * x[columns[i]];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}
