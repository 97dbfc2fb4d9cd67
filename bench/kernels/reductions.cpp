#include "case.h"

using namespace bench;

namespace {

// Of `term` over the items that each block's threads reach by striding over the grid.
template <class Function>
std::vector<double> block_sums(int n, const Shape& shape, Function term) {
  std::vector<double> sums(shape.grid.x);
  for (int i = 0; i < n; ++i) sums[i / shape.block.x % shape.grid.x] += term(i);
  return sums;
}

}  // namespace

BENCHMARK(reduce_sum) {
  const int n = 65000 * c.scale();
  const auto in = c.random<float>(n, 0, 1);
  const Shape shape = covering(n / 8);
  const auto sums = c.zeros<float>(shape.grid.x);
  c.launch(shape, n, c.upload(in), sums);
  c.expect(sums, block_sums(n, shape, [&](int i) { return in[i]; }), 1e-6);
}

BENCHMARK(dot_f64) {
  const int n = 65000 * c.scale();
  const auto x = c.random<double>(n), y = c.random<double>(n);
  Shape shape = covering(n / 8);
  shape.dynamic_shared = shape.block.x * sizeof(double);
  const auto sums = c.zeros<double>(shape.grid.x);
  c.launch(shape, n, c.upload(x), c.upload(y), sums);
  c.expect(sums, block_sums(n, shape, [&](int i) { return x[i] * y[i]; }), 1e-13);
}

BENCHMARK(rms_norm) {
  const unsigned rows = 16 * c.scale(), columns = 2048;
  const auto in = c.random<float>(rows * columns), weights = c.random<float>(columns);
  const auto out = c.zeros<float>(in.size());
  c.launch({{rows}, {256}}, columns, 1e-5F, c.upload(in), c.upload(weights), out);
  const auto squares = tabulate(
      rows, [&](int row) { return sum_over(columns, [&](int i) { return std::pow(in[row * columns + i], 2); }); });
  c.expect(
      out,
      tabulate(in.size(),
               [&](int i) { return in[i] * weights[i % columns] / std::sqrt(squares[i / columns] / columns + 1e-5); }),
      2e-6);
}

BENCHMARK(softmax) {
  const unsigned rows = 32 * c.scale(), columns = 1000;
  const auto in = c.random<float>(rows * columns, -5, 5);
  const auto out = c.zeros<float>(in.size());
  c.launch({{rows}, {128}, columns * sizeof(float)}, columns, c.upload(in), out);
  const auto power = [&](int i) { return std::exp(static_cast<double>(in[i])); };
  const auto sums =
      tabulate(rows, [&](int row) { return sum_over(columns, [&](int i) { return power(row * columns + i); }); });
  c.expect(out, tabulate(in.size(), [&](int i) { return power(i) / sums[i / columns]; }), 2e-6);
}
