#include "cuvee/machine_gpus.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "hsa/choice.h"
#include "support/format.h"
#include "support/settings.h"

namespace cuvee::commands {
namespace {

// With this variable, ROCr takes every GPU for another. 10.3.0 is gfx1030.
std::string as_overridden(const std::string& processor) {
  const char* version = std::getenv("HSA_OVERRIDE_GFX_VERSION");
  std::istringstream text(version != nullptr ? version : "");
  unsigned major = 0, minor = 0, stepping = 0;
  char dot = 0;
  return text >> major >> dot >> minor >> dot >> stepping ? cuvee::format("gfx{}{:x}{:x}", major, minor, stepping)
                                                          : processor;
}

}  // namespace

std::vector<const GpuTarget*> machine_gpus() {
  std::vector<std::string> processors;
  for (const std::string& name : settings().simulated_gpus) processors.emplace_back(gpu_target(name).processor);
  if (processors.empty()) processors = hsa::processors_in(hsa::kKernelsNodes);
  std::vector<const GpuTarget*> targets;
  for (const std::string& processor : processors) {
    const GpuTarget* target = find_gpu_target(as_overridden(processor));
    if (target != nullptr && std::ranges::count(targets, target) == 0) targets.push_back(target);
  }
  return targets;
}

}  // namespace cuvee::commands
