// The kernels of tensor_cores.cu as one writes them for AMD's GPUs: with WMMA or MFMA where there is a matrix unit, and
// otherwise with dot products on a tile in each thread's registers.

#include "tensor_cores.h"

namespace {

template <class T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

#if defined(__GFX11__)
constexpr int kWave = 32, kLanesPerLine = 1;
#elif defined(__GFX12__)
constexpr int kWave = 32, kLanesPerLine = 2;
#elif __has_builtin(__builtin_amdgcn_mfma_f32_16x16x16f16)
constexpr int kWave = 64, kLanesPerLine = 4;
#else
#define WITHOUT_MATRIX_UNIT
#endif

#ifdef WITHOUT_MATRIX_UNIT

HIP_INLINE int dot(int a, int b, int sum) {
#if __has_builtin(__builtin_amdgcn_sdot4)
  // The form that saturates needs no register with a zero to start from.
  if (__builtin_constant_p(sum) && sum == 0) return __builtin_amdgcn_sdot4(a, b, 0, true);
#endif
  return __dp4a(a, b, sum);
}

HIP_INLINE float dot(int a, int b, float sum) {
  const auto x = __builtin_bit_cast(__half2, a), y = __builtin_bit_cast(__half2, b);
#if __has_builtin(__builtin_amdgcn_fdot2)
  return __builtin_amdgcn_fdot2(x, y, sum, false);
#else
  return __builtin_fmaf(x.y, y.y, __builtin_fmaf(x.x, y.x, sum));
#endif
}

// A thread's part of a block's 128 rows and kWidth columns. Its columns come in fours.
template <int kWidth>
struct Part {
  static constexpr int kRows = 8, kColumns = kWidth / 16;
  unsigned thread;

  HIP_INLINE unsigned row(int i) const { return thread / 16 + 16 * i; }
  HIP_INLINE unsigned column(int j) const { return thread % 16 * 4 + j / 4 * 64 + j % 4; }

  // Adds the products of two chunks. `finish` is told when a row has them.
  template <class Sum, class A, class B, class Finish>
  HIP_INLINE void multiply(Sum (&sums)[kRows][kColumns], A& a, B& b, int first_chunk, Finish finish) const {
    constexpr int kTogether = 8 / kColumns;
    using Chunk = Vector<int, 4>;
#pragma unroll
    for (int chunk = 0; chunk < 2; chunk += kTogether) {
      Chunk columns[kColumns][kTogether];
#pragma unroll
      for (int j = 0; j < kColumns * kTogether; ++j) {
        columns[j / kTogether][j % kTogether] =
            *reinterpret_cast<Chunk*>(b.at(column(j / kTogether), first_chunk + chunk + j % kTogether));
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int word = 0; word < 4 * kTogether; ++word) {
          const Chunk line = *reinterpret_cast<Chunk*>(a.at(row(i), first_chunk + chunk + word / 4));
#pragma unroll
          for (int j = 0; j < kColumns; ++j)
            sums[i][j] = dot(line[word % 4], columns[j][word / 4][word % 4], sums[i][j]);
        }
        if (chunk + kTogether == 2) finish(i);
      }
    }
  }
};

#else

constexpr int kWords = 8 / kLanesPerLine, kSums = 256 / kWave;
using Factor = Vector<int, kWords>;

HIP_INLINE Vector<float, kSums> multiply_tile(Factor a, Factor b, Vector<float, kSums> c) {
  const auto x = __builtin_bit_cast(Vector<__half, 2 * kWords>, a), y = __builtin_bit_cast(decltype(x), b);
#if defined(__GFX11__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, c);
#elif defined(__GFX12__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, c);
#else
  return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
#endif
}

HIP_INLINE Vector<int, kSums> multiply_tile(Factor a, Factor b, Vector<int, kSums> c) {
#if defined(__GFX11__)
  c = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a.lo, true, b.lo, c, false);
  return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a.hi, true, b.hi, c, false);
#elif defined(__GFX12__)
  c = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a.lo, true, b.lo, c, false);
  return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a.hi, true, b.hi, c, false);
#elif defined(__gfx942__) || defined(__gfx950__)
  return __builtin_amdgcn_mfma_i32_16x16x32_i8(__builtin_bit_cast(long, a), __builtin_bit_cast(long, b), c, 0, 0, 0);
#else
  return __builtin_amdgcn_mfma_i32_16x16x16i8(a.y, b.y, __builtin_amdgcn_mfma_i32_16x16x16i8(a.x, b.x, c, 0, 0, 0), 0,
                                              0, 0);
#endif
}

// The unit is given B as its A, so that a lane has one row of each tile and neighbouring columns, to store as vectors.
template <int kWidth>
struct Part {
  static constexpr int kRows = kWave / 16, kTiles = kWidth / 32, kColumns = kTiles * kSums;
  unsigned thread;

  HIP_INLINE unsigned row(int i) const { return thread / kWave / 2 * 16 * kRows + 16 * i + thread % 16; }
  HIP_INLINE unsigned first_column(int tile) const { return thread / kWave % 2 * (kWidth / 2) + 16 * tile; }
  HIP_INLINE unsigned column(int j) const { return first_column(j / kSums) + thread % kWave / 16 * kSums + j % kSums; }

  template <class Stage>
  HIP_INLINE Factor load(Stage& stage, unsigned line, int chunk) const {
#if defined(__GFX11__)
    Factor words;
    words.lo = *reinterpret_cast<Vector<int, 4>*>(stage.at(line, chunk));
    words.hi = *reinterpret_cast<Vector<int, 4>*>(stage.at(line, chunk + 1));
    return words;
#else
    const unsigned share = thread % kWave / 16, per_chunk = kLanesPerLine / 2;
    return reinterpret_cast<Factor*>(stage.at(line, chunk + share / per_chunk))[share % per_chunk];
#endif
  }

  template <class Sum, class A, class B, class Finish>
  HIP_INLINE void multiply(Sum (&sums)[kRows][kColumns], A& a, B& b, int chunk, Finish finish) const {
    // RDNA3 deals its A's lines to the two halves of the wave in turn.
    const unsigned line = kLanesPerLine == 1 ? thread % 2 * 8 + thread % 16 / 2 : thread % 16;
    Factor columns[kTiles];
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) columns[tile] = load(b, first_column(tile) + line, chunk);
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const Factor rows = load(a, row(i), chunk);
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        auto& sum = reinterpret_cast<Vector<Sum, kSums>&>(sums[i][tile * kSums]);
        sum = multiply_tile(columns[tile], rows, sum);
      }
      finish(i);
    }
  }
};

#endif

template <int kWidth>
struct Sums : Part<kWidth> {
  using Part<kWidth>::kRows, Part<kWidth>::kColumns;
  alignas(32) float values[kRows][kColumns] = {};

  template <class Stage>
  HIP_INLINE void add(Stage& a, Stage& b) {
#pragma unroll
    for (int chunk = 0; chunk < Stage::kChunks; chunk += 2) this->multiply(values, a, b, chunk, [](int) {});
  }

  HIP_INLINE void store(float* c, int n) const {
    c += blockIdx.y * 128 * n + blockIdx.x * kWidth;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      float* row = c + this->row(i) * n;
#pragma unroll
      for (int j = 0; j < kColumns; j += 4) {
        *reinterpret_cast<float4*>(row + this->column(j)) = {values[i][j], values[i][j + 1], values[i][j + 2],
                                                             values[i][j + 3]};
      }
    }
  }
};

}  // namespace

KERNEL __launch_bounds__(kThreads) hgemm_wmma(int n, int k, const __half* a, const __half* b, float* c) {
  using Stage = HalfStage<false>;
  __shared__ Stage a_stage, b_stage;
  Sums<Stage::kLines> sums{{threadIdx.x}};
#pragma unroll 1
  for (int start = 0; start < k; start += Stage::kDepth) {
    a_stage.fill(a + blockIdx.y * Stage::kLines * k + start, k, PlainCopy());
    b_stage.fill(b + blockIdx.x * Stage::kLines * k + start, k, PlainCopy());
    __syncthreads();
    sums.add(a_stage, b_stage);
    __syncthreads();
  }
  sums.store(c, n);
}

KERNEL __launch_bounds__(kThreads) hgemm_mma(int n, int k, const __half* a, const __half* b, float* c) {
  using Stage = HalfStage<true>;
  __shared__ Stage a_stages[2], b_stages[2];
  const auto fetch = [&](int round) {
    a_stages[round % 2].fill(a + blockIdx.y * Stage::kLines * k + round * Stage::kDepth, k, PlainCopy());
    b_stages[round % 2].fill(b + blockIdx.x * Stage::kLines * k + round * Stage::kDepth, k, PlainCopy());
  };
  Sums<Stage::kLines> sums{{threadIdx.x}};
  fetch(0);
#pragma unroll 1
  for (int round = 0; round < k / Stage::kDepth; ++round) {
    __syncthreads();
    if (round + 1 < k / Stage::kDepth) fetch(round + 1);
    sums.add(a_stages[round % 2], b_stages[round % 2]);
  }
  sums.store(c, n);
}

KERNEL __launch_bounds__(kThreads) gemm_quantised(int n, int k, const uint4* weights, const __half* weight_scales,
                                                  const uint4* inputs, const __half* input_scales, float* c) {
  __shared__ QuantisedStages stages;
  Sums<QuantisedStages::kColumns> sums{{threadIdx.y * 32 + threadIdx.x}};
#pragma unroll 1
  for (int start = 0; start < k; start += stages.a.kDepth) {
    stages.fill(k, start, weights, weight_scales, inputs, input_scales);
    __syncthreads();
#pragma unroll
    for (int block = 0; block < stages.a.kBlocks; ++block) {
      alignas(32) int products[sums.kRows][sums.kColumns] = {};
      sums.multiply(products, stages.a, stages.b, 2 * block, [&](int i) {
#pragma unroll
        for (int j = 0; j < sums.kColumns; ++j) {
          sums.values[i][j] +=
              products[i][j] * stages.a.scales[block][sums.row(i)] * stages.b.scales[block][sums.column(j)];
        }
      });
    }
    __syncthreads();
  }
  sums.store(c, n);
}
