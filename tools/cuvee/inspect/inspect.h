#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

namespace cuvee::commands {

// How far kernels are checked, from the cheapest to the surest.
enum class Check { none, forms, translate, compile };
inline constexpr std::array kCheckNames = {"none", "forms", "translate", "compile"};

inline constexpr int kRunsPartly = 3;
inline constexpr int kDoesNotRun = 4;

struct InspectOptions {
  std::filesystem::path input;
  std::string architecture;    // empty for the machine's
  std::optional<Check> check;  // empty to go by the size of the PTX
  bool as_json = false;
  bool lists_all = false;
};
int inspect(const InspectOptions& options);

}  // namespace cuvee::commands
