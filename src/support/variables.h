#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cuvee {

struct EnvironmentVariable {
  std::string_view name;
  std::string_view meaning;  // for the man page
};

// Those that a user may set.
std::span<const EnvironmentVariable> environment_variables();

// A line for each value that is ignored, and for each name that is nearly one of the above. Other names that start with
// CUVEE_ may be a script's own.
std::vector<std::string> mistaken_variables();

// Several of cuvee's parts read the settings in one run, so only the driver and the commands call this.
void warn_of_mistaken_variables();

}  // namespace cuvee
