#include "case.h"

using namespace bench;

namespace {

template <class T>
void dense(Case& c, unsigned tile, Size block, double tolerance) {
  const unsigned m = 4 * tile * c.scale(), n = 128, k = 128;
  const auto a = c.random<T>(m * k), b = c.random<T>(k * n);
  const auto out = c.zeros<T>(m * n);
  c.launch({{n / tile, m / tile}, block}, n, k, c.upload(a), c.upload(b), out);
  c.expect(
      out,
      tabulate(m * n,
               [&](int i) { return sum_over(k, [&](int j) { return 1.0 * a[i / n * k + j] * b[j * n + i % n]; }); }),
      tolerance);
}

void sparse(Case& c, int rows, int longest_row, int threads_per_row) {
  std::vector<int> starts = {0};
  for (const int length : c.random<int>(rows, 0, longest_row)) starts.push_back(starts.back() + length);
  const auto columns = c.random<int>(starts.back(), 0, rows);
  const auto values = c.random<float>(starts.back()), x = c.random<float>(rows);
  const auto y = c.zeros<float>(rows);
  c.launch(covering(rows * threads_per_row), rows, c.upload(starts), c.upload(columns), c.upload(values), c.upload(x),
           y);
  c.expect(y,
           tabulate(rows,
                    [&](int row) {
                      const int first = starts[row];
                      return sum_over(starts[row + 1] - first,
                                      [&](int i) { return 1.0 * values[first + i] * x[columns[first + i]]; });
                    }),
           3e-6);
}

}  // namespace

BENCHMARK(sgemm_tiled) { dense<float>(c, 16, {16, 16}, 1e-5); }
BENCHMARK(dgemm_tiled) { dense<double>(c, 16, {16, 16}, 1e-13); }
BENCHMARK(sgemm_registers) { dense<float>(c, 128, {256}, 1e-5); }
BENCHMARK(spmv_thread_per_row) { sparse(c, 4000 * c.scale(), 28, 1); }
BENCHMARK(spmv_warp_per_row) { sparse(c, 500 * c.scale(), 400, 32); }
