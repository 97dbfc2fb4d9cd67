#include "case.h"

using namespace bench;

BENCHMARK(matvec_q4_q8) {
  struct Block4 {
    _Float16 scale;
    std::uint8_t quants[16];
  };
  struct Block8 {
    _Float16 scale, sum;
    std::int8_t quants[32];
  };
  const unsigned rows = 128 * c.scale(), blocks = 128;
  const auto matrix = tabulate(rows * blocks, [&](int) {
    Block4 block{c.random<_Float16>(1)[0]};
    std::ranges::copy(c.random<std::uint8_t>(16, 0, 256), block.quants);
    return block;
  });
  const auto x = tabulate(blocks, [&](int i) {
    Block8 block{static_cast<_Float16>(std::ldexp(1, -i % 3))};
    std::ranges::copy(c.random<std::int8_t>(32, -63, 64), block.quants);
    block.sum = static_cast<_Float16>(block.scale * sum_over(32, [&](int j) { return block.quants[j]; }));
    return block;
  });
  const auto y = c.zeros<float>(rows);
  c.launch({{rows / 4}, {32, 4}}, blocks, c.upload(matrix), c.upload(x), y);
  c.expect(y,
           tabulate(rows,
                    [&](int row) {
                      return sum_over(blocks * 32, [&](int i) {
                        const Block4& weights = matrix[row * blocks + i / 32];
                        const int quant = (weights.quants[i % 16] >> (i % 32 / 16 * 4) & 15) - 8;
                        const Block8& activations = x[i / 32];
                        return 1.0 * weights.scale * quant * activations.scale * activations.quants[i % 32];
                      });
                    }),
           1e-5);
}

BENCHMARK(matvec_f16) {
  const unsigned rows = 64 * c.scale(), columns = 2048;
  const auto matrix = c.random<_Float16>(rows * columns);
  const auto x = c.random<float>(columns);
  const auto y = c.zeros<float>(rows);
  c.launch({{rows / 4}, {32, 4}}, columns / 2, c.upload(matrix), c.upload(x), y);
  c.expect(y,
           tabulate(rows,
                    [&](int row) {
                      return sum_over(columns, [&](int i) { return 1.0 * matrix[row * columns + i] * x[i]; });
                    }),
           3e-6);
}

BENCHMARK(quantize_q8) {
  const int n = 8192 * c.scale();
  const auto x = c.random<float>(n);
  const auto quants = c.zeros<std::int8_t>(n);
  const auto scales = c.zeros<_Float16>(n / 32);
  c.launch(covering(n), c.upload(x), quants, scales);
  const auto scale = tabulate(n / 32, [&](int block) {
    return std::ranges::max(tabulate(32, [&](int i) { return std::abs(x[block * 32 + i]); })) / 127;
  });
  c.expect(scales, scale, 1e-3);
  c.expect(quants, tabulate(n, [&](int i) { return std::round(x[i] / scale[i / 32]); }));
}

BENCHMARK(attention) {
  const int count = 256 * c.scale(), length = 128, head = 32;
  const auto queries = c.random<float>(count * head), keys = c.random<float>(length * head);
  const auto values = c.random<float>(length * head);
  const auto out = c.zeros<float>(count * head);
  c.launch(covering(count, 64), length, 0.5F, c.upload(queries), c.upload(keys), c.upload(values), out);
  std::vector<double> expected;
  for (int q = 0; q < count; ++q) {
    const auto weights = tabulate(length, [&](int j) {
      return std::exp(sum_over(head, [&](int d) { return 0.5 * queries[q * head + d] * keys[j * head + d]; }));
    });
    const double total = sum_over(length, [&](int j) { return weights[j]; });
    for (int d = 0; d < head; ++d) {
      expected.push_back(sum_over(length, [&](int j) { return weights[j] * values[j * head + d]; }) / total);
    }
  }
  c.expect(out, expected, 1e-5);
}
