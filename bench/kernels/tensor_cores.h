// What the two sources of the tensor-core kernels have in common: the tiles in shared memory, and how they get there.
// Every product is C = A B, where A's rows and B's columns are the lines that lie along K in memory.
#pragma once

#include "device.h"

constexpr int kThreads = 256;

// 128 lines of 32 halves, in chunks of 16 bytes. Either way of spreading the lines keeps them out of each other's
// banks.
template <bool kIsSwizzled>
struct HalfStage {
  static constexpr int kLines = 128, kDepth = 32, kChunks = 4, kPitch = kIsSwizzled ? kChunks : kChunks + 1;
  alignas(32) uint4 chunks[kLines * kPitch];

  __device__ __forceinline__ uint4* at(unsigned line, unsigned chunk) {
    return &chunks[line * kPitch + (kIsSwizzled ? chunk ^ (line / 2 % kChunks) : chunk)];
  }

  template <class Copy>
  __device__ __forceinline__ void fill(const __half* first, int k, Copy copy) {
#pragma unroll
    for (int round = 0; round < kLines * kChunks / kThreads; ++round) {
      const unsigned line = threadIdx.x / kChunks + round * (kThreads / kChunks), chunk = threadIdx.x % kChunks;
      copy(at(line, chunk), reinterpret_cast<const uint4*>(first + line * k) + chunk);
    }
  }
};

struct PlainCopy {
  __device__ __forceinline__ void operator()(uint4* to, const uint4* from) const { *to = *from; }
};

// Lines of bytes, with a scale for each block of 32.
template <int kLines>
struct ByteStage {
  static constexpr int kBlocks = 4, kDepth = 32 * kBlocks, kPitch = 2 * kBlocks + 1;
  uint4 chunks[kLines * kPitch];
  alignas(16) float scales[kBlocks][kLines];

  __device__ __forceinline__ uint4* at(unsigned line, unsigned chunk) { return &chunks[line * kPitch + chunk]; }

  // Calls `unpack` with where each block goes and its number in the matrix.
  template <class Unpack>
  __device__ __forceinline__ void fill(int first_block, int blocks_per_line, const __half* all_scales, Unpack unpack) {
    const unsigned thread = threadIdx.y * 32 + threadIdx.x;
#pragma unroll
    for (int round = 0; round < kLines * kBlocks / kThreads; ++round) {
      const unsigned line = thread / kBlocks + round * (kThreads / kBlocks), block = thread % kBlocks;
      const int number = first_block + line * blocks_per_line + block;
      unpack(at(line, 2 * block), number);
      scales[block][line] = __half2float(all_scales[number]);
    }
  }
};

// Weights of four bits, less 8, by activations of eight.
struct QuantisedStages {
  static constexpr int kRows = 128, kColumns = 64;
  ByteStage<kRows> a;
  ByteStage<kColumns> b;

  __device__ __forceinline__ void fill(int k, int start, const uint4* weights, const __half* weight_scales,
                                       const uint4* inputs, const __half* input_scales) {
    const auto bytes = [](unsigned nibbles) { return ((nibbles & 0x0f0f0f0f) + 0x78787878) ^ 0x80808080; };
    a.fill((blockIdx.y * kRows * k + start) / 32, k / 32, weight_scales, [&](uint4* to, int block) {
      const uint4 w = weights[block];
      to[0] = {bytes(w.x), bytes(w.y), bytes(w.z), bytes(w.w)};
      to[1] = {bytes(w.x >> 4), bytes(w.y >> 4), bytes(w.z >> 4), bytes(w.w >> 4)};
    });
    b.fill((blockIdx.x * kColumns * k + start) / 32, k / 32, input_scales, [&](uint4* to, int block) {
      to[0] = inputs[2 * block];
      to[1] = inputs[2 * block + 1];
    });
  }
};
