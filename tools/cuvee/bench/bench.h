#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cuvee/bench/kernel_run.h"

// The forms of `cuvee bench`. Each returns the exit status, or throws an Error for the user.
namespace cuvee::bench {

struct Options {
  std::string simulated_gpus;
  std::filesystem::path output;    // none if empty, and "-" is standard output
  std::filesystem::path timeline;  // none if empty
};

int measure_program(const std::vector<std::string>& command, const Options& options);
int measure_kernel(KernelRun run, const Options& options);
int show(const std::filesystem::path& saved);
int compare(const std::filesystem::path& before, const std::filesystem::path& after, std::optional<double> limit);

}  // namespace cuvee::bench
