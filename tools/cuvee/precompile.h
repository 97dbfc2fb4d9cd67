#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cuvee::commands {

struct PrecompileOptions {
  std::vector<std::filesystem::path> paths;
  std::vector<std::string> architectures;  // empty for the machine's
  bool without_libraries = false;
};
int precompile(const PrecompileOptions& options);

}  // namespace cuvee::commands
