// Matrix products on tensor cores. tensor_cores.hip has the same kernels with AMD's built-ins.

#ifndef WITHOUT_TOOLKIT
#include <cuda_pipeline.h>
#include <mma.h>
#endif

#include "tensor_cores.h"

namespace {

__device__ __forceinline__ void load_matrices(unsigned (&words)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
}

__device__ __forceinline__ void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ __forceinline__ void multiply(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// A warp's tiles of 16 x 8, from `c` on.
template <int kDown, int kAcross>
__device__ __forceinline__ void store_tiles(const float (&sums)[kDown][kAcross][4], float* c, int n, int lane) {
#pragma unroll
  for (int row = 0; row < 2 * kDown; ++row) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const float* pair = &sums[row / 2][j][row % 2 * 2];
      *reinterpret_cast<float2*>(&c[(8 * row + lane / 4) * n + 8 * j + lane % 4 * 2]) = {pair[0], pair[1]};
    }
  }
}

}  // namespace

// A block makes 128 x 128 of C, and a warp 32 x 64.
KERNEL __launch_bounds__(kThreads) hgemm_wmma(int n, int k, const __half* a, const __half* b, float* c) {
  using namespace nvcuda;
  using Stage = HalfStage<false>;
  __shared__ Stage a_stage, b_stage;
  const int row = threadIdx.x / 64 * 32, column = threadIdx.x / 32 % 2 * 64;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][4];
#pragma unroll
  for (int i = 0; i < 8; ++i) wmma::fill_fragment(sums[i / 4][i % 4], 0);

#pragma unroll 1
  for (int start = 0; start < k; start += Stage::kDepth) {
    a_stage.fill(a + blockIdx.y * Stage::kLines * k + start, k, PlainCopy());
    b_stage.fill(b + blockIdx.x * Stage::kLines * k + start, k, PlainCopy());
    __syncthreads();
#pragma unroll
    for (int chunk = 0; chunk < Stage::kChunks; chunk += 2) {
      wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> rows[2];
      wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> columns[4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        wmma::load_matrix_sync(rows[i], reinterpret_cast<__half*>(a_stage.at(row + 16 * i, chunk)), 8 * Stage::kPitch);
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        wmma::load_matrix_sync(columns[j], reinterpret_cast<__half*>(b_stage.at(column + 16 * j, chunk)),
                               8 * Stage::kPitch);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) wmma::mma_sync(sums[i / 4][i % 4], rows[i / 4], columns[i % 4], sums[i / 4][i % 4]);
    }
    __syncthreads();
  }
  c += (blockIdx.y * Stage::kLines + row) * n + blockIdx.x * Stage::kLines + column;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    wmma::store_matrix_sync(c + i / 4 * 16 * n + i % 4 * 16, sums[i / 4][i % 4], n, wmma::mem_row_major);
  }
}

// The same tiling, with two swizzled stages that are filled asynchronously.
KERNEL __launch_bounds__(kThreads) hgemm_mma(int n, int k, const __half* a, const __half* b, float* c) {
  using Stage = HalfStage<true>;
  __shared__ Stage a_stages[2], b_stages[2];
  const int lane = threadIdx.x % 32, row = threadIdx.x / 64 * 32, column = threadIdx.x / 32 % 2 * 64;
  const auto fetch = [&](int round) {
    const auto copy = [](uint4* to, const uint4* from) { __pipeline_memcpy_async(to, from, sizeof *to); };
    a_stages[round % 2].fill(a + blockIdx.y * Stage::kLines * k + round * Stage::kDepth, k, copy);
    b_stages[round % 2].fill(b + blockIdx.x * Stage::kLines * k + round * Stage::kDepth, k, copy);
    __pipeline_commit();
  };

  float sums[2][8][4] = {};
  fetch(0);
#pragma unroll 1
  for (int round = 0; round < k / Stage::kDepth; ++round) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (round + 1 < k / Stage::kDepth) fetch(round + 1);
#pragma unroll
    for (int chunk = 0; chunk < Stage::kChunks; chunk += 2) {
      unsigned rows[2][4], columns[4][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        load_matrices(rows[i], a_stages[round % 2].at(row + 16 * i + lane % 16, chunk + lane / 16));
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        load_matrices(columns[j],
                      b_stages[round % 2].at(column + 16 * j + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) {
#pragma unroll
        for (int j = 0; j < 8; ++j)
          multiply(sums[i][j], rows[i], columns[j / 2][j % 2 * 2], columns[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
  store_tiles(sums, c + (blockIdx.y * Stage::kLines + row) * n + blockIdx.x * Stage::kLines + column, n, lane);
}

// As language models multiply quantised weights: each block's integer product is scaled and added to floats. A block of
// 32 x 8 threads makes 128 x 64 of C, and a warp 32 x 32.
KERNEL __launch_bounds__(kThreads) gemm_quantised(int n, int k, const uint4* weights, const __half* weight_scales,
                                                  const uint4* inputs, const __half* input_scales, float* c) {
  __shared__ QuantisedStages stages;
  const int lane = threadIdx.x, row = threadIdx.y / 2 * 32, column = threadIdx.y % 2 * 32;
  float sums[2][4][4] = {};
#pragma unroll 1
  for (int start = 0; start < k; start += stages.a.kDepth) {
    stages.fill(k, start, weights, weight_scales, inputs, input_scales);
    __syncthreads();
#pragma unroll
    for (int block = 0; block < stages.a.kBlocks; ++block) {
      unsigned rows[2][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) load_matrices(rows[i], stages.a.at(row + 16 * i + lane % 16, 2 * block + lane / 16));
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto* words = reinterpret_cast<const unsigned*>(stages.b.at(column + 8 * j + lane / 4, 2 * block));
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          int products[4] = {};
          multiply(products, rows[i], words[lane % 4], words[lane % 4 + 4]);
#pragma unroll
          for (int l = 0; l < 4; ++l) {
            sums[i][j][l] += products[l] * stages.a.scales[block][row + 16 * i + l / 2 * 8 + lane / 4] *
                             stages.b.scales[block][column + 8 * j + lane % 4 * 2 + l % 2];
          }
        }
      }
    }
    __syncthreads();
  }
  store_tiles(sums, c + (blockIdx.y * stages.kRows + row) * n + blockIdx.x * stages.kColumns + column, n, lane);
}
