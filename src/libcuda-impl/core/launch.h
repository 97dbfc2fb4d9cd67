#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace cuvee::driver {

class Function;

struct LaunchShape {
  std::array<std::uint32_t, 3> grid{1, 1, 1};  // in blocks
  std::array<std::uint32_t, 3> block{1, 1, 1};
  std::uint32_t dynamic_shared = 0;
  bool cooperative = false;
};

// A kernel's parameters as the program gives them: a pointer to each, or else all in one buffer.
struct Parameters {
  const void* const* pointers = nullptr;
  std::span<const std::byte> packed;
};

// A checked launch that is kept for later.
struct KernelLaunch {
  std::shared_ptr<Function> function;
  LaunchShape shape;
  std::vector<std::byte> parameters;
};

}  // namespace cuvee::driver
