#include "support/gpu_target.h"

#include <catch2/catch_test_macros.hpp>

#include <tuple>

using namespace cuvee;

TEST_CASE("a GPU's version is that of its name, in which the last digit is hexadecimal") {
  const auto version = [](std::string_view name) {
    const GpuTarget& target = gpu_target(name);
    return std::tuple(target.major, target.minor, target.stepping);
  };
  CHECK(version("gfx90a") == std::tuple(9U, 0U, 10U));
  CHECK(version("gfx942") == std::tuple(9U, 4U, 2U));
  CHECK(version("gfx1035") == std::tuple(10U, 3U, 5U));
  CHECK(version("gfx1201") == std::tuple(12U, 0U, 1U));
}

TEST_CASE("a GPU's name may give the modes that the chip has, in ROCr's order") {
  const GpuTarget& target = gpu_target("gfx90a:sramecc+:xnack-");
  CHECK(target.name == "gfx90a:sramecc+:xnack-");
  CHECK(target.processor == "gfx90a");
  CHECK((target.sramecc == GpuMode::on && target.xnack == GpuMode::off));
  CHECK(gpu_target("gfx906:xnack+").sramecc == GpuMode::any);
  for (const char* name : {"gfx1100:xnack-", "gfx900:sramecc+", "gfx90a:xnack", "gfx90a:", "gfx90a:xnack-:sramecc+"}) {
    CAPTURE(name);
    CHECK(find_gpu_target(name) == nullptr);
  }
}

// The expected figures are LLVM's.
TEST_CASE("a SIMD holds as many waves as it has registers for") {
  CHECK(gpu_target("gfx906").waves_per_simd(64, 24, 32) == 10);
  CHECK(gpu_target("gfx906").waves_per_simd(64, 65, 32) == 3);
  CHECK(gpu_target("gfx942").waves_per_simd(64, 130, 32) == 3);
  CHECK(gpu_target("gfx1010").waves_per_simd(32, 48, 106) == 20);
  CHECK(gpu_target("gfx1102").waves_per_simd(32, 96, 106) == 10);
  CHECK(gpu_target("gfx1201").waves_per_simd(64, 96, 106) == 8);
}
