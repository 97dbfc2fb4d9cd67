#pragma once

#include <filesystem>
#include <string>

namespace cuvee::doctor {

struct Options {
  std::string simulated_gpus;
  bool selftest = false;
  std::filesystem::path report;  // empty for a new file in the current folder
  std::string only;              // the text that a part's name must hold
  unsigned sample = 1;
  unsigned timeout = 120;  // in seconds, for each part
};

// Returns the exit status.
int run(const Options& options);

}  // namespace cuvee::doctor
