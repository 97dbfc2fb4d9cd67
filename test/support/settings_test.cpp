#include "support/settings.h"

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>

namespace {

cuvee::Settings with(const char* name, const char* value) {
  setenv(name, value, 1);
  cuvee::Settings settings = cuvee::Settings::from_environment();
  unsetenv(name);
  return settings;
}

}  // namespace

TEST_CASE("a cache size takes binary units, and a bad one keeps the default") {
  CHECK(with("CUVEE_CACHE_SIZE", "1000").cache_size == 1000);
  CHECK(with("CUVEE_CACHE_SIZE", "500M").cache_size == 524288000);
  CHECK(with("CUVEE_CACHE_SIZE", "8 GiB").cache_size == 8589934592);
  CHECK(with("CUVEE_CACHE_SIZE", "1.5G").cache_size == 4294967296);
  CHECK(with("CUVEE_CACHE_SIZE", "99999999999T").cache_size == 4294967296);
}

TEST_CASE("a compute capability is read with or without its dot") {
  CHECK(with("CUVEE_CC", "7.5").compute_capability == 75);
  CHECK(with("CUVEE_CC", "120").compute_capability == 120);
  CHECK(with("CUVEE_CC", "ampere").compute_capability == 86);
}

TEST_CASE("CUDA_CACHE_DISABLE leaves no cache folder") { CHECK(with("CUDA_CACHE_DISABLE", "1").cache_dir.empty()); }

TEST_CASE("a relative cache folder survives a change of folder") {
  CHECK(with("CUVEE_CACHE_DIR", "here").cache_dir == std::filesystem::current_path() / "here");
}
