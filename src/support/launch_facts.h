#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace cuvee {

using BlockSize = std::array<std::uint32_t, 3>;

constexpr std::uint32_t threads_in(const BlockSize& block) { return block[0] * block[1] * block[2]; }

constexpr std::uint32_t kShortGrid = 1 << 27;

// What the driver knows at a launch, and a kernel's machine code may therefore take for granted. With the defaults the
// code is right for every launch.
struct LaunchFacts {
  BlockSize block{};  // zeros for any size

  // With a known block: the grid has at most kShortGrid threads along x. Then a thread's number is positive, and an
  // array's offset computed from it fits in 32 bits.
  bool grid_is_short = false;

  // The parameters that atomics go through point into the GPU's own memory. The compiled kernel says which they are.
  bool atomics_stay_on_gpu = false;

  // Each SIMD has to hold so many of the kernel's waves at once, even if it takes spilling registers.
  std::uint32_t resident_waves = 0;

  bool knows_block() const { return block[0] != 0; }
  auto operator<=>(const LaunchFacts&) const = default;
};

}  // namespace cuvee
