#include "device.h"

KERNEL histogram(int n, const unsigned* __restrict__ words, unsigned* __restrict__ counts) {
  __shared__ unsigned bins[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) bins[i] = 0;
  __syncthreads();
  for (int i = thread_number(); i < n; i += gridDim.x * blockDim.x) {
    const unsigned word = words[i];
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&bins[word >> shift & 255], 1U);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&counts[i], bins[i]);
}

KERNEL scatter_add_max(int n, const int* __restrict__ targets, const float* __restrict__ values, float* sums,
                       int* last) {
  const int i = thread_number();
  if (i >= n) return;
  atomicAdd(&sums[targets[i]], values[i]);
  atomicMax(&last[targets[i]], i);
}

// Open addressing, where 0 marks a free slot.
KERNEL hash_table_insert(int n, unsigned mask, const unsigned* __restrict__ keys, unsigned* table, unsigned* inserted) {
  const int i = thread_number();
  if (i >= n) return;
  const unsigned key = keys[i];
  for (unsigned slot = key * 0x9e3779b9U >> 7;; ++slot) {
    const unsigned before = atomicCAS(&table[slot & mask], 0U, key);
    if (before == 0) atomicAdd(inserted, 1U);
    if (before == 0 || before == key) return;
  }
}
