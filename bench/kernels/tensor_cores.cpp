#include <cstdint>

#include "case.h"

using namespace bench;

namespace {

constexpr unsigned kN = 128, kK = 1024, kTileRows = 128;

void halves(Case& c) {
  const unsigned m = kTileRows * c.scale();
  const auto a = c.random<_Float16>(m * kK), b = c.random<_Float16>(kN * kK);
  const auto out = c.zeros<float>(m * kN);
  c.launch({{kN / 128, m / kTileRows}, {256}}, kN, kK, c.upload(a), c.upload(b), out);
  const std::vector<float> rows(a.begin(), a.end()), columns(b.begin(), b.end());
  const auto element = [&](int i) {
    return sum_over(kK, [&](int j) { return 1.0 * rows[i / kN * kK + j] * columns[i % kN * kK + j]; });
  };
  c.expect(out, tabulate(m * kN, element), 1e-5);
}

}  // namespace

BENCHMARK(hgemm_wmma) { halves(c); }
BENCHMARK(hgemm_mma) { halves(c); }

BENCHMARK(gemm_quantised) {
  constexpr unsigned kBlocks = kK / 32;
  const unsigned m = kTileRows * c.scale();
  const auto weights = c.random<std::uint8_t>(m * kK / 2, 0, 256);
  const auto inputs = c.random<std::int8_t>(kN * kK, -128, 128);
  const auto weight_scales = c.random<_Float16>(m * kBlocks), input_scales = c.random<_Float16>(kN * kBlocks);
  const auto out = c.zeros<float>(m * kN);
  c.launch({{kN / 64, m / kTileRows}, {32, 8}}, kN, kK, c.upload(weights), c.upload(weight_scales), c.upload(inputs),
           c.upload(input_scales), out);
  const auto of_blocks = [&](int a, int b) {
    const double sum =
        sum_over(32, [&](int j) { return ((weights[16 * a + j % 16] >> j / 16 * 4 & 15) - 8) * inputs[32 * b + j]; });
    return sum * static_cast<double>(weight_scales[a]) * static_cast<double>(input_scales[b]);
  };
  const auto element = [&](int i) {
    return sum_over(kBlocks, [&](int j) { return of_blocks(i / kN * kBlocks + j, i % kN * kBlocks + j); });
  };
  c.expect(out, tabulate(m * kN, element), 1e-5);
}
