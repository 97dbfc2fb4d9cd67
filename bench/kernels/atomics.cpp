#include <bit>

#include "case.h"

using namespace bench;

BENCHMARK(histogram) {
  const int n = 32000 * c.scale();
  const auto bytes = c.random<std::uint8_t>(4 * n, 0, 256);
  const auto counts = c.zeros<unsigned>(256);
  c.launch(covering(n / 16), n, c.upload(bytes), counts);
  std::vector<unsigned> expected(256);
  for (const std::uint8_t byte : bytes) ++expected[byte];
  c.expect(counts, expected);
}

BENCHMARK(scatter_add_max) {
  const int n = 10000 * c.scale(), bins = n / 4;
  const auto targets = c.random<int>(n, 0, bins);
  const auto values = c.random<float>(n);
  const auto sums = c.zeros<float>(bins);
  const auto last = c.zeros<int>(bins);
  c.launch(covering(n), n, c.upload(targets), c.upload(values), sums, last);
  std::vector<double> expected_sums(bins), expected_last(bins);
  for (int i = 0; i < n; ++i) {
    expected_sums[targets[i]] += values[i];
    expected_last[targets[i]] = i;
  }
  c.expect(sums, expected_sums, 2e-6);
  c.expect(last, expected_last);
}

BENCHMARK(hash_table_insert) {
  const unsigned n = 8000 * c.scale(), slots = std::bit_ceil(2 * n);
  auto keys = c.random<unsigned>(n, 1, 1e7);
  const auto table = c.zeros<unsigned>(slots), inserted = c.zeros<unsigned>(1);
  c.launch(covering(n), n, slots - 1, c.upload(keys), table, inserted);
  std::ranges::sort(keys, std::greater());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  c.expect(inserted, std::vector{keys.size()});
  auto stored = c.download(table, slots);
  std::ranges::sort(stored, std::greater());
  keys.resize(slots);
  c.expect(stored, keys);
}
