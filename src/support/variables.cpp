#include "support/variables.h"

#include <unistd.h>

#include <algorithm>

#include "support/log.h"
#include "support/nearest.h"
#include "support/settings.h"

namespace cuvee {
namespace {

constexpr std::string_view kStem = "CUVEE_";

constexpr EnvironmentVariable kVariables[] = {
    {"CUVEE_SIM", "Simulated GPUs to use in place of real ones, such as gfx1100 or gfx1030,gfx1100."},
    {"CUVEE_SIM_BUS", "How they are plugged in: large-bar, no-atomics or both."},
    {"CUVEE_SIM_STATS", "A file to which the simulator appends a line of JSON for each dispatch."},
    {"CUVEE_CACHE_DIR", "The cache's folder. The default is $XDG_CACHE_HOME/cuvee, or ~/.cache/cuvee."},
    {"CUVEE_CACHE_SIZE", "The cache's limit, such as 500M. The default is 4G."},
    {"CUVEE_COMPILE_AHEAD", "The number of workers that compile likely kernels ahead, or 0 for none."},
    {"CUVEE_WORKER_SECONDS", "The most time that compiling one kernel may take. The default is 1800."},
    {"CUVEE_WORKER_MEMORY", "The most memory that compiling one kernel may take. The default is 8G."},
    {"CUVEE_LOG", "What to write to standard error: trace, debug, info, warn (the default), error or off."},
    {"CUVEE_DUMP_DIR", "A folder that gets each kernel's PTX, LLVM IR and assembly."},
    {"CUVEE_REPLACE_DIR", "A folder of such files, edited, to run in place of the program's own kernels."},
    {"CUVEE_CC", "The compute capability to report to programs. The default is 8.6."},
    {"CUVEE_LANES", "checked (the default), independent or unchecked. Set it when a message asks you to."},
};

}  // namespace

std::span<const EnvironmentVariable> environment_variables() { return kVariables; }

std::vector<std::string> mistaken_variables() {
  std::vector<std::string> mistakes;
  Settings::from_environment(&mistakes);
  std::vector<std::string> names;
  for (const EnvironmentVariable& variable : kVariables) names.emplace_back(variable.name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name(text.substr(0, text.find('=')));
    if (name.size() <= kStem.size() || std::ranges::count(names, name) != 0) continue;
    // The stem itself may be mistyped, but CUDA_ is another's.
    const bool has_stem = name.starts_with(kStem) || name.starts_with("cuvee_") || name.starts_with("CUVE_");
    const std::string advice = has_stem ? did_you_mean(name.substr(name.find('_') + 1), names, kStem) : "";
    if (!advice.empty())
      mistakes.push_back(cuvee::format("ignoring {}, which is not a variable of cuvee's.{}", name, advice));
  }
  return mistakes;
}

void warn_of_mistaken_variables() {
  for (const std::string& mistake : mistaken_variables()) log::warn("{}", mistake);
}

}  // namespace cuvee
