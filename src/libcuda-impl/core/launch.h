#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace cuvee::driver {

class Function;
class KernelCode;

struct LaunchShape {
  std::array<std::uint32_t, 3> grid{1, 1, 1};  // in blocks
  std::array<std::uint32_t, 3> block{1, 1, 1};
  std::uint32_t dynamic_shared = 0;
  bool cooperative = false;

  bool operator==(const LaunchShape&) const = default;
};

// A kernel's parameters as the program gives them: a pointer to each, or else all in one buffer.
struct Parameters {
  const void* const* pointers = nullptr;
  std::span<const std::byte> packed;
};

// What the calls from before CUDA 4.0 set on a function, piece by piece, for its next launch.
struct StagedLaunch {
  std::mutex mutex;
  LaunchShape shape;
  std::vector<std::byte> parameters;  // as far as any were set
  std::size_t parameters_size = 0;
};

// A checked launch that is kept for later.
struct KernelLaunch {
  std::shared_ptr<Function> function;
  LaunchShape shape;
  std::vector<std::byte> parameters;
  const KernelCode* code = nullptr;  // in a stream's backlog; a graph chooses it each time that it runs
};

}  // namespace cuvee::driver
