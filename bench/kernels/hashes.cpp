#include "hashes.h"

#include "case.h"

using namespace bench;

namespace {

void hash(Case& c, decltype(md5_of)* on_host) {
  const int n = 1024 * c.scale();
  const auto block = c.random<unsigned>(16, 0, 0x1p32), constants = c.random<unsigned>(72, 0, 0x1p32);
  const auto out = c.zeros<unsigned>(n);
  c.launch(covering(n), c.upload(block), c.upload(constants), out);
  c.expect(out, tabulate(n, [&](int i) { return on_host(i, block.data(), constants.data()); }));
}

}  // namespace

BENCHMARK(sha256) { hash(c, sha256_of); }
BENCHMARK(md5) { hash(c, md5_of); }
BENCHMARK(keccak) { hash(c, keccak_of); }
