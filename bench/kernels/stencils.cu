#include "device.h"

KERNEL jacobi_2d(int width, int height, const float* __restrict__ in, float* __restrict__ out) {
  const int x = thread_number(), y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  const int i = y * width + x;
  out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

// Each thread walks along z, and keeps its column's values.
KERNEL heat_3d(int side, int depth, float rate, const float* __restrict__ in, float* __restrict__ out) {
  const int x = thread_number(), y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
  const int plane = side * side;
  int i = plane + y * side + x;
  float below = in[i - plane], here = in[i];
  for (int z = 1; z < depth - 1; ++z, i += plane) {
    const float above = in[i + plane];
    out[i] = here + rate * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side] + below + above - 6 * here);
    below = here;
    here = above;
  }
}

constexpr int kRadius = 8;
__constant__ float taps[2 * kRadius + 1];

KERNEL convolve(int n, const float* __restrict__ in, float* __restrict__ out) {
  extern __shared__ float window[];
  const int first = blockIdx.x * blockDim.x - kRadius;
  for (int j = threadIdx.x; j < blockDim.x + 2 * kRadius; j += blockDim.x) {
    window[j] = first + j >= 0 && first + j < n ? in[first + j] : 0;
  }
  __syncthreads();
  float sum = 0;
#pragma unroll
  for (int k = 0; k <= 2 * kRadius; ++k) sum += taps[k] * window[threadIdx.x + k];
  if (thread_number() < n) out[thread_number()] = sum;
}
