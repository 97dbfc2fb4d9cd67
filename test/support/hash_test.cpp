#include "support/hash.h"

#include <catch2/catch_test_macros.hpp>

namespace cuvee {

TEST_CASE("hashes are those of xxh128sum") {
  CHECK(hash_bytes("").hex() == "99aa06d3014798d86001c324468d497f");
  CHECK(hash_bytes("cuvee").hex() == "eb52e9ddd91ea120630ca412c2d0441a");
}

TEST_CASE("the boundaries between fields are part of a hash") {
  CHECK(hash_fields({"ab", "c"}) == hash_fields({"ab", "c"}));
  CHECK(hash_fields({"ab", "c"}) != hash_fields({"a", "bc"}));
  CHECK(hash_fields({"ab", ""}) != hash_fields({"ab"}));
}

}  // namespace cuvee
