// Products of f16 and bf16 matrices on matrix instructions. cuBLAS's own need more shared memory than AMD's GPUs have.

#include "libcublas-impl/device.h"

namespace cuvee::cublas {
namespace {

// Eight elements that are neighbours in memory.
using Chunk = unsigned __attribute__((ext_vector_type(4)));
using Bits = unsigned short;

constexpr int kChunk = 8;
constexpr int kDepth = 32;
constexpr int kPitch = kDepth + kChunk;  // keeps the lines out of each other's banks

struct Halves {
  DEVICE static float widen(Bits bits) { return __builtin_bit_cast(_Float16, bits); }
  DEVICE static Bits narrow(float value) { return __builtin_bit_cast(Bits, static_cast<_Float16>(value)); }
  DEVICE static void multiply(float* c, const unsigned* a, const unsigned* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
};

struct Bfloats {
  DEVICE static float widen(Bits bits) { return __builtin_bit_cast(__bf16, bits); }
  DEVICE static Bits narrow(float value) { return __builtin_bit_cast(Bits, static_cast<__bf16>(value)); }
  DEVICE static void multiply(float* c, const unsigned* a, const unsigned* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
};

// The lane gives the address of one line's chunk.
DEVICE void load_matrices(unsigned (&words)[4], const Bits* chunk) {
  const auto address = reinterpret_cast<unsigned long long>((const __attribute__((address_space(3))) Bits*)chunk);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(static_cast<unsigned>(address))
               : "memory");
}

// Brings a panel to shared memory, kDepth at a time, with each line's elements side by side whichever way they lie in
// the matrix. What lies outside the matrix is zero. A thread holds its chunks while the last ones are multiplied.
template <int kLines, int kThreads>
class Feed {
 public:
  using Stage = Bits[kLines][kPitch];

  DEVICE explicit Feed(const Panel<Bits>& panel) : panel_(panel) {
    const long long leading = is_along_depth() ? panel.line_stride : panel.depth_stride;
    is_inner_ = panel.lines >= kLines && leading % kChunk == 0 &&
                reinterpret_cast<unsigned long long>(panel.first) % sizeof(Chunk) == 0;
#pragma unroll
    for (int index = 0; index < kEach; ++index) {
      from_[index] = panel.first + line(index) * panel.line_stride + depth(index) * panel.depth_stride;
    }
  }

  DEVICE void fetch(long long start) {
    const bool is_whole = is_inner_ && start + kDepth <= panel_.depth;
#pragma unroll
    for (int index = 0; index < kEach; ++index) {
      chunks_[index] = is_whole ? *reinterpret_cast<const Chunk*>(from_[index]) : fetch_at_edge(index, start);
      from_[index] += kDepth * panel_.depth_stride;
    }
  }

  DEVICE void put(Stage& stage) const {
#pragma unroll
    for (int index = 0; index < kEach; ++index) {
      Bits* to = &stage[line(index)][depth(index)];
      if (is_along_depth()) {
        *reinterpret_cast<Chunk*>(to) = chunks_[index];
        continue;
      }
#pragma unroll
      for (int i = 0; i < kChunk; ++i) to[i * kPitch] = chunks_[index][i / 2] >> i % 2 * 16;
    }
  }

 private:
  static constexpr int kEach = kLines * kDepth / kChunk / kThreads;

  DEVICE bool is_along_depth() const { return panel_.depth_stride == 1; }

  // Four neighbouring threads read 64 bytes in a row.
  DEVICE static unsigned place(int index) { return __nvvm_read_ptx_sreg_tid_x() + index * kThreads; }
  DEVICE unsigned line(int index) const {
    return is_along_depth() ? place(index) / 4 : (place(index) / (4 * kDepth) * 4 + place(index) % 4) * kChunk;
  }
  DEVICE unsigned depth(int index) const {
    return is_along_depth() ? place(index) % 4 * kChunk : place(index) / 4 % kDepth;
  }

  DEVICE Chunk fetch_at_edge(int index, long long start) const {
    const long long lines = panel_.lines - line(index), depths = panel_.depth - start - depth(index);
    const long long count = lines <= 0 || depths <= 0 ? 0 : is_along_depth() ? depths : lines;
    if (count >= kChunk && reinterpret_cast<unsigned long long>(from_[index]) % sizeof(Chunk) == 0) {
      return *reinterpret_cast<const Chunk*>(from_[index]);
    }
    unsigned __int128 bits = 0;
#pragma nounroll
    for (int i = count < kChunk ? static_cast<int>(count) : kChunk; i > 0; --i) bits = bits << 16 | from_[index][i - 1];
    return __builtin_bit_cast(Chunk, bits);
  }

  Panel<Bits> panel_;
  bool is_inner_;
  const Bits* from_[kEach];
  Chunk chunks_[kEach];
};

// The instruction's rows are C's columns, so that a lane's two neighbours are neighbours in memory.
template <class Kind, HalfTiling kTiling>
class HalfTiles {
  static constexpr int kWarpsAcross = kTiling.columns / 32, kWarpsDown = kTiling.threads / 32 / kWarpsAcross;
  static constexpr int kWarpRows = kTiling.rows / kWarpsDown;
  using Rows = Feed<kTiling.rows, kTiling.threads>;
  using Columns = Feed<kTiling.columns, kTiling.threads>;
  using Sums = float[2][kWarpRows / 8][4];

 public:
  DEVICE static void run(const HalfProduct& p) {
    for_each_tile(p, kTiling.rows, kTiling.columns,
                  [&](long long index, long long row, long long column) { compute(p, index, row, column); });
  }

 private:
  DEVICE static unsigned lane() { return __nvvm_read_ptx_sreg_tid_x() % 32; }
  DEVICE static unsigned warp_row() { return __nvvm_read_ptx_sreg_tid_x() / 32 % kWarpsDown * kWarpRows; }
  DEVICE static unsigned warp_column() { return __nvvm_read_ptx_sreg_tid_x() / 32 / kWarpsDown * 32; }

  DEVICE static float scale(const HalfProduct& p, const float* on_device, float on_host) {
    if (on_device == nullptr) return on_host;
    return p.scales_are_halves ? Halves::widen(*reinterpret_cast<const Bits*>(on_device)) : *on_device;
  }

  DEVICE static void add_stage(Sums& sums, const Rows::Stage& a, const Columns::Stage& b) {
#pragma unroll
    for (int depth = 0; depth < kDepth; depth += 16) {
      unsigned rows[kWarpRows / 16][4], columns[2][4];
#pragma unroll
      for (int i = 0; i < kWarpRows / 16; ++i) {
        load_matrices(rows[i], &a[warp_row() + 16 * i + lane() / 16 * 8 + lane() % 8][depth + lane() / 8 % 2 * 8]);
      }
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        load_matrices(columns[j], &b[warp_column() + 16 * j + lane() % 16][depth + lane() / 16 * 8]);
#pragma unroll
        for (int i = 0; i < kWarpRows / 8; ++i) Kind::multiply(sums[j][i], columns[j], &rows[i / 2][i % 2 * 2]);
      }
    }
  }

  // `update` gets each element of C that the lane has a sum for, and that sum.
  template <class Element, class Update>
  DEVICE static void store(const HalfProduct& p, const Sums& sums, long long index, long long first_row,
                           long long first_column, Update update) {
    const long long row = first_row + warp_row() + lane() % 4 * 2;
    const int rows_left = p.m - row < kWarpRows ? static_cast<int>(p.m - row) : kWarpRows;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const long long column = first_column + warp_column() + 8 * j + lane() / 4;
      if (column >= p.n) continue;
      Element* c = matrix<Element>(p, p.c, index) + column * p.c.leading + row;
#pragma unroll
      for (int i = 0; i < kWarpRows / 4; ++i) {
        if (i / 2 * 8 + i % 2 < rows_left) update(c[i / 2 * 8 + i % 2], sums[j / 2][i / 2][j % 2 * 2 + i % 2]);
      }
    }
  }

  // As in BLAS, a matrix whose factor is zero is not read.
  DEVICE static void compute(const HalfProduct& p, long long index, long long first_row, long long first_column) {
    __attribute__((shared, aligned(sizeof(Chunk)))) typename Rows::Stage a;
    __attribute__((shared, aligned(sizeof(Chunk)))) typename Columns::Stage b;
    const float alpha = scale(p, p.device_alpha, p.alpha), beta = scale(p, p.device_beta, p.beta);
    Sums sums{};
    if (p.k > 0 && alpha != 0) {
      Rows rows(panel<Bits>(p, p.a, index, first_row, p.m, p.a.transposed));
      Columns columns(panel<Bits>(p, p.b, index, first_column, p.n, !p.b.transposed));
      rows.fetch(0);
      columns.fetch(0);
#pragma nounroll
      for (long long next = kDepth; next < p.k + kDepth; next += kDepth) {
        rows.put(a);
        columns.put(b);
        __syncthreads();
        if (next < p.k) {
          rows.fetch(next);
          columns.fetch(next);
        }
        add_stage(sums, a, b);
        __syncthreads();
      }
    }
    if (p.c_is_float) {
      store<float>(p, sums, index, first_row, first_column,
                   [&](float& c, float sum) { c = beta == 0 ? alpha * sum : alpha * sum + beta * c; });
    } else {
      store<Bits>(p, sums, index, first_row, first_column, [&](Bits& c, float sum) {
        c = Kind::narrow(beta == 0 ? alpha * sum : alpha * sum + beta * Kind::widen(c));
      });
    }
  }
};

}  // namespace

#define HALF_KERNEL(name, Kind, tiling) \
  KERNEL((tiling).threads) void name(HalfProduct product) { HalfTiles<Kind, tiling>::run(product); }

HALF_KERNEL(cuvee_gemm_f16_large, Halves, kLargeTiles)
HALF_KERNEL(cuvee_gemm_f16_small, Halves, kSmallTiles)
HALF_KERNEL(cuvee_gemm_bf16_large, Bfloats, kLargeTiles)
HALF_KERNEL(cuvee_gemm_bf16_small, Bfloats, kSmallTiles)

}  // namespace cuvee::cublas
