#include "device.h"

KERNEL nbody(int n, const float4* __restrict__ bodies, float4* __restrict__ accelerations) {
  extern __shared__ float4 tile[];
  const float4 self = bodies[thread_number()];
  float4 sum = {0, 0, 0, 0};
  for (int first = 0; first < n; first += blockDim.x) {
    __syncthreads();
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < blockDim.x; ++j) {
      const float4 other = tile[j];
      const float x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float pull = other.w * inverse * inverse * inverse;
      sum = {sum.x + x * pull, sum.y + y * pull, sum.z + z * pull, 0};
    }
  }
  accelerations[thread_number()] = sum;
}

KERNEL black_scholes(int n, float rate, float volatility, const float* __restrict__ prices,
                     const float* __restrict__ strikes, const float* __restrict__ years, float* __restrict__ calls) {
  const int i = thread_number();
  if (i >= n) return;
  const auto normal = [](float x) { return 0.5f * (1 + erff(x * 0.70710678f)); };
  const float spread = volatility * sqrtf(years[i]);
  const float d = (logf(prices[i] / strikes[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
  calls[i] = prices[i] * normal(d) - strikes[i] * expf(-rate * years[i]) * normal(d - spread);
}

// Lennard-Jones and screened Coulomb energies, from a list of each atom's neighbours.
KERNEL pair_energy_f64(int n, int neighbours, double cutoff, const double* __restrict__ positions,
                       const int* __restrict__ list, double* __restrict__ energies) {
  const int i = thread_number();
  if (i >= n) return;
  double energy = 0;
  for (int k = 0; k < neighbours; ++k) {
    const int j = list[k * n + i];
    double square = 0.5;
    for (int axis = 0; axis < 3; ++axis) {
      const double d = positions[3 * i + axis] - positions[3 * j + axis];
      square += d * d;
    }
    if (square > cutoff * cutoff) continue;
    const double distance = sqrt(square), sixth = 1 / (square * square * square);
    energy += 4 * sixth * (sixth - 1) + exp(-0.3 * distance) / distance;
  }
  energies[i] = energy;
}

// Philox 4x32, and then Box and Muller's transform.
KERNEL normal_random(unsigned seed, float4* out) {
  uint4 x = {static_cast<unsigned>(thread_number()), 0, 0, 0};
  unsigned key[2] = {seed, 0};
  for (int round = 0; round < 10; ++round, key[0] += 0x9e3779b9, key[1] += 0xbb67ae85) {
    x = {__umulhi(0xcd9e8d57, x.z) ^ x.y ^ key[0], 0xcd9e8d57 * x.z, __umulhi(0xd2511f53, x.x) ^ x.w ^ key[1],
         0xd2511f53 * x.x};
  }
  const auto uniform = [](unsigned bits) { return static_cast<float>((bits >> 8) + 1) * 0x1p-24f; };
  const float first = sqrtf(-2 * logf(uniform(x.x))), second = sqrtf(-2 * logf(uniform(x.z)));
  const float turn = 6.2831853f * uniform(x.y), other_turn = 6.2831853f * uniform(x.w);
  out[thread_number()] = {first * __sinf(turn), first * __cosf(turn), second * __sinf(other_turn),
                          second * __cosf(other_turn)};
}
