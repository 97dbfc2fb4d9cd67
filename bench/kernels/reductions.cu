#include "device.h"

namespace {

// Lane 0 gets the result.
template <class T>
__device__ T sum_down(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(kAllLanes, value, distance);
  return value;
}

// Every thread gets `over_warp` of the whole block.
template <class Reduce>
__device__ float over_block(float value, float identity, Reduce over_warp) {
  __shared__ float partial[32];
  const int lane = threadIdx.x % 32;
  value = over_warp(value);
  __syncthreads();
  if (lane == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return over_warp(lane < blockDim.x / 32 ? partial[lane] : identity);
}

}  // namespace

KERNEL reduce_sum(int n, const float* __restrict__ in, float* __restrict__ sums) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) sum += in[i];
  sum = sum_down(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = sum_down(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

KERNEL dot_f64(int n, const double* x, const double* y, double* sums) {
  extern __shared__ double tree[];
  double sum = 0;
  for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  tree[threadIdx.x] = sum;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) tree[threadIdx.x] += tree[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = tree[0];
}

KERNEL rms_norm(int columns, float epsilon, const float* in, const float* weights, float* out) {
  in += static_cast<size_t>(blockIdx.x) * columns;
  out += static_cast<size_t>(blockIdx.x) * columns;
  float squares = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) squares += in[i] * in[i];
  const float scale = rsqrtf(over_block(squares, 0, warp_sum<float>) / columns + epsilon);
  for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] = scale * in[i] * weights[i];
}

KERNEL softmax(int columns, const float* __restrict__ in, float* __restrict__ out) {
  extern __shared__ float row[];
  in += static_cast<size_t>(blockIdx.x) * columns;
  out += static_cast<size_t>(blockIdx.x) * columns;
  float largest = -1e30f;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) largest = fmaxf(largest, row[i] = in[i]);
  largest = over_block(largest, -1e30f, warp_max);
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i] = expf(row[i] - largest);
  const float scale = 1 / over_block(sum, 0, warp_sum<float>);
  for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] = row[i] * scale;
}
