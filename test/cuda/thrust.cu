// Thrust's sort and scan, whose blocks look back at each other's results while they run.

#include <thrust/device_ptr.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>

#include "check.h"

int main() {
  constexpr std::size_t kCount = 30000;  // several tiles
  auto expected = check::random_values<unsigned>(kCount, 0, 4e9);
  check::DeviceArray<unsigned> values(expected);
  const thrust::device_ptr<unsigned> first(static_cast<unsigned*>(values));

  thrust::sort(first, first + kCount);
  std::sort(expected.begin(), expected.end());
  CHECK(check::same(values.read(), expected));

  thrust::inclusive_scan(first, first + kCount, first);
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  CHECK(check::same(values.read(), expected));
  return check::summary();
}
