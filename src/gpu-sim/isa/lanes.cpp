#include "gpu-sim/isa/lanes.h"

namespace cuvee::sim::isa {

alignas(32) constexpr std::array<std::array<u32, 8>, 256> kLaneWords = [] {
  std::array<std::array<u32, 8>, 256> words = {};
  for (u32 lanes = 0; lanes < words.size(); ++lanes) {
    for (u32 lane = 0; lane < 8; ++lane) words[lanes][lane] = bit(lanes, lane) ? ~0U : 0;
  }
  return words;
}();

}  // namespace cuvee::sim::isa
