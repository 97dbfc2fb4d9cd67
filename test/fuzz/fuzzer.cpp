// libFuzzer's entry point. `./dev fuzz` builds and runs it, and names the target in FUZZ_TARGET.

#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const target = std::getenv("FUZZ_TARGET");
  cuvee::test::fuzz(target != nullptr ? target : "", {reinterpret_cast<const char*>(data), size}, ".");
  return 0;
}
