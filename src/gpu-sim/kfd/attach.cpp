#include "gpu-sim/attach.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <mutex>
#include <vector>

#include "gpu-sim/kfd/driver.h"
#include "gpu-sim/kfd/hooks.h"
#include "gpu-sim/kfd/source_line.h"
#include "support/error.h"
#include "support/settings.h"

namespace cuvee::sim {
namespace {

// As many as there are render nodes.
constexpr std::size_t kMaxGpus = 64;

// A chip that ROCr knows and cuvee does not, to show what becomes of such a one. It runs nothing.
const GpuTarget& foreign_target() {
  static const GpuTarget target = [] {
    GpuTarget like = gpu_target("gfx1030");
    like.name = like.processor = "gfx1013";
    like.minor = 1;
    like.stepping = 3;
    return like;
  }();
  return target;
}

std::vector<const GpuTarget*> parse_targets(std::string_view list) {
  std::vector<const GpuTarget*> targets;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const std::string_view name = list.substr(start, end - start);
    targets.push_back(name == foreign_target().name ? &foreign_target() : &gpu_target(name));
    start = end + 1;
  }
  if (targets.size() > kMaxGpus) fail(ErrorKind::invalid_argument, "the simulator takes at most {} GPUs", kMaxGpus);
  return targets;
}

void attach(void* rocr, std::string_view gpus, const std::string& stats_path) {
  static std::mutex mutex;
  static Driver* attached = nullptr;
  const std::lock_guard lock(mutex);
  if (attached != nullptr) fail(ErrorKind::invalid_argument, "the simulator is attached already");
  auto driver = std::make_unique<Driver>(parse_targets(gpus), Bus::named(settings().sim_bus), stats_path);
  install_hooks(rocr, *driver);
  find_code_objects_of(rocr);
  attached = driver.release();
}

}  // namespace
}  // namespace cuvee::sim

bool cuvee_sim_attach(void* rocr, const char* gpus, const char* stats_path, char* error, std::size_t error_size) {
  try {
    cuvee::sim::attach(rocr, gpus != nullptr ? gpus : "", stats_path != nullptr ? stats_path : "");
    return true;
  } catch (const std::exception& failure) {
    std::snprintf(error, error_size, "%s", failure.what());
    return false;
  }
}
