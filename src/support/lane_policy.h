#pragma once

#include <cstdint>

namespace cuvee {

// What to do where lanes of a warp could meet in a .sync instruction from different places, but most likely never do.
enum class LanePolicy : std::uint8_t {
  checked,      // run them in lock step, and fail the launch if a lane has missed its partner
  independent,  // let them take turns, which is always right and much slower
  unchecked,    // run them in lock step, for programs whose masks name lanes that they do not mean
};

}  // namespace cuvee
