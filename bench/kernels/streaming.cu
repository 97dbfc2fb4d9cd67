#include "device.h"

KERNEL saxpy(int n, float a, const float* x, float* y) {
  const int i = thread_number();
  if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL triad(int n, float a, const float4* __restrict__ x, const float4* __restrict__ y, float4* __restrict__ out) {
  for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) {
    const float4 p = x[i], q = y[i];
    out[i] = {p.x + a * q.x, p.y + a * q.y, p.z + a * q.z, p.w + a * q.w};
  }
}

KERNEL gelu(int n, const float* x, float* out) {
  const int i = thread_number();
  if (i >= n) return;
  const float v = x[i];
  out[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * v * (1.0f + 0.044715f * v * v)));
}

KERNEL half_bias_relu(int n, int columns, float gain, const __half2* __restrict__ x, const __half2* __restrict__ bias,
                      __half2* __restrict__ out) {
  const int i = thread_number();
  if (i < n) out[i] = __hmax2(__hfma2(x[i], __float2half2_rn(gain), bias[i % columns]), __float2half2_rn(0));
}

KERNEL transpose(int rows, int columns, const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float tile[32][33];
  const int left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) {
    tile[threadIdx.y + j][threadIdx.x] = in[(top + threadIdx.y + j) * columns + left + threadIdx.x];
  }
  __syncthreads();
  for (int j = 0; j < 32; j += 8) {
    out[(left + threadIdx.y + j) * rows + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y + j];
  }
}

KERNEL luminance(int width, int height, const uchar4* pixels, unsigned char* out) {
  const int x = thread_number(), y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const uchar4 pixel = pixels[y * width + x];
  out[y * width + x] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z + 128) >> 8;
}

// The rotary position embedding of a transformer: a block for each position.
KERNEL rope(int pairs, float base, const float2* __restrict__ x, float2* __restrict__ out) {
  const int i = blockIdx.x * pairs + threadIdx.x;
  const float angle = static_cast<float>(blockIdx.x % 512) * powf(base, -static_cast<float>(threadIdx.x) / pairs);
  const float sine = sinf(angle), cosine = cosf(angle);
  const float2 v = x[i];
  out[i] = {v.x * cosine - v.y * sine, v.x * sine + v.y * cosine};
}
