#include "device.h"

// 32 weights: element i is `scale` times the low half of byte i less 8, and element i + 16 is from the high half.
struct Block4 {
  __half scale;
  unsigned short quants[8];
};

// 32 activations. `scale_and_sum` has their scale, and the sum of their values.
struct Block8 {
  __half2 scale_and_sum;
  int quants[8];
};

// A warp for each row, and two lanes for each block.
KERNEL __launch_bounds__(128)
    matvec_q4_q8(int blocks, const Block4* __restrict__ matrix, const Block8* __restrict__ x, float* __restrict__ y) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y, part = threadIdx.x % 2 * 2;
  float sum = 0;
  for (int i = threadIdx.x / 2; i < blocks; i += 16) {
    const Block4& weights = matrix[row * blocks + i];
    int dot = 0;
#pragma unroll
    for (int j = part; j < part + 2; ++j) {
      const int word = weights.quants[2 * j] | weights.quants[2 * j + 1] << 16;
      dot = __dp4a(word & 0x0f0f0f0f, x[i].quants[j], dot);
      dot = __dp4a(word >> 4 & 0x0f0f0f0f, x[i].quants[j + 4], dot);
    }
    const float2 scale_and_sum = __half22float2(x[i].scale_and_sum);
    sum += __half2float(weights.scale) * (dot * scale_and_sum.x - 4 * scale_and_sum.y);
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[row] = sum;
}

KERNEL matvec_f16(int pairs, const __half2* __restrict__ matrix, const float2* __restrict__ x, float* __restrict__ y) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  matrix += static_cast<size_t>(row) * pairs;
  float sum = 0;
  for (int i = threadIdx.x; i < pairs; i += 32) {
    const float2 weights = __half22float2(matrix[i]), value = x[i];
    sum += weights.x * value.x + weights.y * value.y;
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[row] = sum;
}

KERNEL quantize_q8(const float* __restrict__ x, signed char* __restrict__ quants, __half* __restrict__ scales) {
  const int i = thread_number();
  const float value = x[i];
  const float scale = warp_max(fabsf(value)) / 127;
  quants[i] = static_cast<signed char>(scale == 0 ? 0 : roundf(value / scale));
  if (i % 32 == 0) scales[i / 32] = __float2half(scale);
}

// A thread for each query, with a running softmax over tiles of keys and values.
KERNEL __launch_bounds__(64)
    attention(int length, float scale, const float* __restrict__ queries, const float* __restrict__ keys,
              const float* __restrict__ values, float* __restrict__ out) {
  constexpr int kHead = 32, kTile = 16;
  __shared__ float key_tile[kTile * kHead], value_tile[kTile * kHead];
  const int first = thread_number() * kHead;
  float query[kHead], mixed[kHead] = {}, largest = -1e30f, total = 0;
#pragma unroll
  for (int d = 0; d < kHead; ++d) query[d] = queries[first + d] * scale;
  for (int start = 0; start < length; start += kTile) {
    __syncthreads();
    for (int i = threadIdx.x; i < kTile * kHead; i += blockDim.x) {
      key_tile[i] = keys[start * kHead + i];
      value_tile[i] = values[start * kHead + i];
    }
    __syncthreads();
    for (int j = 0; j < kTile; ++j) {
      float score = 0;
#pragma unroll
      for (int d = 0; d < kHead; ++d) score += query[d] * key_tile[j * kHead + d];
      const float next = fmaxf(largest, score), fade = expf(largest - next), weight = expf(score - next);
      largest = next;
      total = total * fade + weight;
#pragma unroll
      for (int d = 0; d < kHead; ++d) mixed[d] = mixed[d] * fade + weight * value_tile[j * kHead + d];
    }
  }
#pragma unroll
  for (int d = 0; d < kHead; ++d) out[first + d] = mixed[d] / total;
}
