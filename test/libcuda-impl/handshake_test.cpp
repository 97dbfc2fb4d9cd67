#include "libcuda-impl/api/handshake.h"

#include <catch2/catch_test_macros.hpp>

#include "support/format.h"

using namespace cuvee::api;

namespace {

std::string hex(const Digest& digest) {
  std::string text;
  for (const std::uint8_t byte : digest) text += cuvee::format("{:02x}", byte);
  return text;
}

}  // namespace

TEST_CASE("MD2 gives the digests of RFC 1319's test suite") {
  CHECK(hex(md2("")) == "8350e5a3e24c153df2275c9f80692773");
  CHECK(hex(md2("abc")) == "da853b0d3f88d99b30283a69e6ded6bb");
  CHECK(hex(md2("abcdefghijklmnopqrstuvwxyz")) == "4e8ddff3650292ab5a4108c3aa47940b");
}

TEST_CASE("the handshake gives an answer that cudart 13.0 accepted") {
  const Challenge::Device device{{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, 0, 3, 0};
  const Challenge challenge{13000,          13002,          4522,       0x52ad7000,  0x7fc952ab64a0,
                            0x7fc952abc260, 0x7fc95121f900, 0x6b2dee00, {&device, 1}};
  CHECK(hex(answer(challenge)) == "2f1a9e6e1dd78cd09452c853f090031e");
}
