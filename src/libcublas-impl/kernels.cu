// The matrix products for which cuBLAS has no PTX.

#include "libcublas-impl/device.h"

namespace cuvee::cublas {
namespace {

// A kind of product says how elements along the depth pack into a word, and how words multiply.
struct Bytes {
  using Element = signed char;
  using Word = int;
  static constexpr int kPacked = 4;
  static constexpr int kDepth = 16;

  DEVICE static int load(const Panel<Element>& panel, const Element* from, long long available) {
    if (available >= kPacked && panel.depth_stride == 1 && reinterpret_cast<unsigned long long>(from) % kPacked == 0) {
      return *reinterpret_cast<const int*>(from);
    }
    unsigned word = 0;
    for (int index = 0; index < kPacked; ++index) {
      if (index < available) word |= (from[index * panel.depth_stride] & 0xffU) << 8 * index;
    }
    return static_cast<int>(word);
  }
  DEVICE static int accumulate(int a, int b, int sum) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
  }
  DEVICE static int multiply_add(unsigned a, unsigned b, unsigned c) { return static_cast<int>(a * b + c); }
  DEVICE static bool is_zero(int value) { return value == 0; }
};

struct Complexes {
  using Element = Complex;
  using Word = Complex;
  static constexpr int kPacked = 1;
  static constexpr int kDepth = 8;

  DEVICE static Complex load(const Panel<Complex>& panel, const Complex* from, long long) {
    return {from->real, panel.conjugated ? -from->imaginary : from->imaginary};
  }
  DEVICE static Complex accumulate(Complex a, Complex b, Complex sum) { return multiply_add(a, b, sum); }
  DEVICE static Complex multiply_add(Complex a, Complex b, Complex c) {
    return {__builtin_fma(a.real, b.real, __builtin_fma(-a.imaginary, b.imaginary, c.real)),
            __builtin_fma(a.real, b.imaginary, __builtin_fma(a.imaginary, b.real, c.imaginary))};
  }
  DEVICE static bool is_zero(Complex value) { return value.real == 0 && value.imaginary == 0; }
};

template <class Kind>
class TiledProduct {
  using Element = Kind::Element;
  using Word = Kind::Word;
  static constexpr int kLines = kTile<Word>;
  static constexpr int kEach = kLines / kSide;
  using Stage = Word[Kind::kDepth][kLines + 1];

 public:
  DEVICE static void run(const Product<Word>& p) {
    for_each_tile(p, kLines, kLines,
                  [&](long long index, long long row, long long column) { compute(p, index, row, column); });
  }

 private:
  // Neighbouring threads read neighbouring addresses. What lies outside the matrix is zero.
  DEVICE static void fill(Stage& stage, const Panel<Element>& panel, long long start) {
    const bool along_depth = panel.depth_stride == 1;
#pragma nounroll
    for (unsigned place = __nvvm_read_ptx_sreg_tid_x(); place < Kind::kDepth * kLines; place += kSide * kSide) {
      const unsigned line = along_depth ? place / Kind::kDepth : place % kLines;
      const unsigned word = along_depth ? place % Kind::kDepth : place / kLines;
      const long long depth = start + word * Kind::kPacked;
      const Element* from = panel.first + line * panel.line_stride + depth * panel.depth_stride;
      stage[word][line] =
          line < panel.lines && depth < panel.depth ? Kind::load(panel, from, panel.depth - depth) : Word{};
    }
  }

  // As in BLAS, a matrix whose factor is zero is not read.
  DEVICE static void compute(const Product<Word>& p, long long index, long long first_row, long long first_column) {
    __attribute__((shared)) Stage a, b;
    const Word alpha = p.device_alpha != nullptr ? *p.device_alpha : p.alpha;
    const Word beta = p.device_beta != nullptr ? *p.device_beta : p.beta;
    const int x = __nvvm_read_ptx_sreg_tid_x() % kSide, y = __nvvm_read_ptx_sreg_tid_x() / kSide;
    Word sums[kEach * kEach]{};
    if (p.k > 0 && !Kind::is_zero(alpha)) {
      const Panel<Element> rows = panel<Element>(p, p.a, index, first_row, p.m, p.a.transposed);
      const Panel<Element> columns = panel<Element>(p, p.b, index, first_column, p.n, !p.b.transposed);
      for (long long start = 0; start < p.k; start += Kind::kDepth * Kind::kPacked) {
        fill(a, rows, start);
        fill(b, columns, start);
        __syncthreads();
#pragma nounroll
        for (int word = 0; word < Kind::kDepth; ++word) {
#pragma unroll
          for (int i = 0; i < kEach * kEach; ++i) {
            sums[i] = Kind::accumulate(a[word][i % kEach * kSide + x], b[word][i / kEach * kSide + y], sums[i]);
          }
        }
        __syncthreads();
      }
    }
    Word* c = matrix<Word>(p, p.c, index);
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) {
      const long long row = first_row + i % kEach * kSide + x, column = first_column + i / kEach * kSide + y;
      if (row >= p.m || column >= p.n) continue;
      Word& element = c[column * p.c.leading + row];
      element =
          Kind::multiply_add(alpha, sums[i], Kind::is_zero(beta) ? Word{} : Kind::multiply_add(beta, element, {}));
    }
  }
};

}  // namespace

KERNEL(kSide* kSide) void cuvee_gemm_int8(Product<int> product) { TiledProduct<Bytes>::run(product); }
KERNEL(kSide* kSide) void cuvee_gemm_complex(Product<Complex> product) { TiledProduct<Complexes>::run(product); }

}  // namespace cuvee::cublas
