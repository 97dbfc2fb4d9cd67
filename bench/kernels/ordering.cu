// Scans and sorts. Each block works on its own tile.
#include "device.h"

namespace {

__device__ int warp_scan(int value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const int before = __shfl_up_sync(kAllLanes, value, distance);
    if (threadIdx.x % 32 >= distance) value += before;
  }
  return value;
}

// The sum of `value` in the threads before this one.
__device__ int block_scan(int value) {
  __shared__ int totals[32];
  const int warp = threadIdx.x / 32;
  const int inclusive = warp_scan(value);
  if (threadIdx.x % 32 == 31) totals[warp] = inclusive;
  __syncthreads();
  if (warp == 0) totals[threadIdx.x] = warp_scan(threadIdx.x < blockDim.x / 32 ? totals[threadIdx.x] : 0);
  __syncthreads();
  return inclusive - value + (warp > 0 ? totals[warp - 1] : 0);
}

}  // namespace

KERNEL prefix_sum(const uint4* __restrict__ in, uint4* __restrict__ out) {
  const uint4 v = in[thread_number()];
  const unsigned before = block_scan(v.x + v.y + v.z + v.w);
  out[thread_number()] = {before + v.x, before + v.x + v.y, before + v.x + v.y + v.z, before + v.x + v.y + v.z + v.w};
}

KERNEL bitonic_sort(float* keys) {
  constexpr unsigned kTile = 512;
  __shared__ float tile[kTile];
  keys += blockIdx.x * kTile;
  tile[threadIdx.x] = keys[threadIdx.x];
  tile[threadIdx.x + kTile / 2] = keys[threadIdx.x + kTile / 2];
  for (unsigned size = 2; size <= kTile; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const unsigned low = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      const float a = tile[low], b = tile[low + stride];
      if ((a > b) == ((low & size) == 0)) {
        tile[low] = b;
        tile[low + stride] = a;
      }
    }
  }
  __syncthreads();
  keys[threadIdx.x] = tile[threadIdx.x];
  keys[threadIdx.x + kTile / 2] = tile[threadIdx.x + kTile / 2];
}

// Four bits a pass. Ballots rank a key among those of its warp with the same digit.
KERNEL __launch_bounds__(256) radix_sort(int bits, unsigned* keys) {
  __shared__ unsigned tile[256];
  __shared__ int offsets[256];  // by digit and then warp, in its first half
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned key = keys[thread_number()];
  for (int shift = 0; shift < bits; shift += 4) {
    const unsigned digit = key >> shift & 15;
    unsigned peers = kAllLanes;
#pragma unroll
    for (int bit = 0; bit < 4; ++bit) {
      const bool is_set = digit >> bit & 1;
      const unsigned set = __ballot_sync(kAllLanes, is_set);
      peers &= is_set ? set : ~set;
    }
    const int rank = __popc(peers & ((1U << lane) - 1));
    offsets[threadIdx.x] = 0;
    __syncthreads();
    if (rank == 0) offsets[digit * 8 + warp] = __popc(peers);
    __syncthreads();
    offsets[threadIdx.x] = block_scan(offsets[threadIdx.x]);
    __syncthreads();
    tile[offsets[digit * 8 + warp] + rank] = key;
    __syncthreads();
    key = tile[threadIdx.x];
  }
  keys[thread_number()] = key;
}
