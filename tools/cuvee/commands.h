#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jit/protocol.h"

// Each returns the exit status, or throws an Error for the user.
namespace cuvee::commands {

inline constexpr int kFailure = 1;
inline constexpr int kUsageError = 2;

struct RunOptions {
  std::string simulated_gpus;
  std::vector<std::string> command;
};
int run(RunOptions options);

struct CompileOptions {
  std::filesystem::path input;
  std::filesystem::path output;
  std::string architecture;
  std::string kernel;
  LaunchFacts facts;
  jit::Output emit = jit::Output::code_object;
};
int compile(const CompileOptions& options);

int cache_info();
int cache_clear();

}  // namespace cuvee::commands
