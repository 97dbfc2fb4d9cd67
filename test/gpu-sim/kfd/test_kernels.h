#pragma once

#include <catch2/generators/catch_generators.hpp>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "gpu-sim/kfd/harness.h"
#include "support/files.h"
#include "support/format.h"

#define EACH_GPU GENERATE(as<std::string>(), "gfx1030", "gfx1100")
#define EACH_WAVE_SIZE GENERATE(32, 64)

namespace cuvee::sim::test {

// What clang made of kernels.hip.
inline Program test_kernels(const TestGpu& gpu, int wave_size = 32) {
  return {gpu, read_file(own_folder() / cuvee::format("kernels-{}-wave{}.co", gpu.name, wave_size))};
}

// A word of host memory that a kernel and the test both use while the kernel runs.
class SharedWord {
 public:
  explicit SharedWord(const TestGpu& gpu, std::uint32_t value = 0) : memory_(gpu.allocate_host(sizeof value)) {
    store(value);
  }

  std::uint32_t* address() const { return static_cast<std::uint32_t*>(memory_.get()); }
  std::uint32_t load() const { return std::atomic_ref(*address()).load(); }
  void store(std::uint32_t value) const { std::atomic_ref(*address()).store(value); }

 private:
  std::shared_ptr<void> memory_;
};

// Runs work on another queue, which gives the simulator every chance to do what a test says that it must not.
inline void let_the_gpu_work(const Program& program) {
  for (int round = 0; round < 3; ++round) run(program.kernel("nothing"), {});
}

}  // namespace cuvee::sim::test
