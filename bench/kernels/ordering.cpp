#include <numeric>

#include "case.h"

using namespace bench;

namespace {

template <class T>
std::vector<T> sorted_in_tiles(std::vector<T> keys, int tile) {
  for (auto first = keys.begin(); first != keys.end(); first += tile) std::sort(first, first + tile);
  return keys;
}

}  // namespace

BENCHMARK(prefix_sum) {
  const int tile = 1024, n = 16 * tile * c.scale();
  auto values = c.random<int>(n, 0, 1000);
  const auto out = c.zeros<int>(n);
  c.launch(covering(n / 4), c.upload(values), out);
  for (auto first = values.begin(); first != values.end(); first += tile) std::partial_sum(first, first + tile, first);
  c.expect(out, values);
}

BENCHMARK(bitonic_sort) {
  const auto keys = c.random<float>(4096 * c.scale());
  const auto out = c.upload(keys);
  c.launch(covering(keys.size() / 2), out);
  c.expect(out, sorted_in_tiles(keys, 512));
}

BENCHMARK(radix_sort) {
  const auto keys = c.random<unsigned>(2048 * c.scale(), 0, 0x1p32);
  const auto out = c.upload(keys);
  c.launch(covering(keys.size()), 32, out);
  c.expect(out, sorted_in_tiles(keys, 256));
}
