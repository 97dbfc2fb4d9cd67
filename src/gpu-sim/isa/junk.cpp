#include "gpu-sim/isa/junk.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "gpu-sim/isa/basics.h"

namespace cuvee::sim::isa {
namespace {

// Large as an integer and as a float, so that it shows in any sum.
constexpr auto kJunk = [] {
  std::array<u32, 1024> words = {};
  for (u32 i = 0; i < words.size(); ++i) words[i] = 0xde010101 | (i + 1) * 0x9e3779b1 >> 8;
  return words;
}();

}  // namespace

void fill_with_junk(std::span<std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += sizeof kJunk) {
    std::memcpy(&bytes[done], kJunk.data(), std::min(sizeof kJunk, bytes.size() - done));
  }
}

}  // namespace cuvee::sim::isa
