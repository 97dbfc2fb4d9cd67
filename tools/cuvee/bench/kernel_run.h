#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cuvee/bench/argument.h"

namespace cuvee::jit {
struct KernelDescription;
}

namespace cuvee::bench {

// As the command line has it.
struct KernelRun {
  std::filesystem::path file;
  std::string kernel;
  std::array<std::uint32_t, 3> grid{}, block{};
  std::uint32_t shared = 0;
  bool cooperative = false;
  std::vector<std::string> arguments;
  std::optional<unsigned> warmup, repeats;
  bool reset = false;
  std::vector<std::string> saved_buffers;
};

// A small CUDA program that launches one kernel, through the same libcuda as any other.
class KernelJob {
 public:
  // Throws invalid_argument.
  explicit KernelJob(KernelRun run);

  std::vector<std::filesystem::path> inputs() const;
  std::vector<std::filesystem::path> outputs() const;
  // What was launched, as a command line.
  std::vector<std::string> words() const;

  // Returns the exit status, or throws. Nothing else runs on the stream that it creates for the launches.
  int launch(std::uint64_t times) const;

 private:
  struct SavedBuffer {
    std::size_t index;
    std::filesystem::path file;
  };

  void check_against(const jit::KernelDescription& kernel) const;
  // `embedded` is the kernel's module, if the file is a program or library that holds it.
  void launch_on_gpu(const std::string& embedded, const std::string& kernel, std::uint64_t times) const;

  KernelRun run_;
  std::vector<Argument> arguments_;
  std::vector<Buffer> buffers_;
  std::vector<SavedBuffer> saved_;
};

}  // namespace cuvee::bench
