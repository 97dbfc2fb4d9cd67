#include "gpu-sim/attach.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <mutex>
#include <vector>

#include "gpu-sim/kfd/driver.h"
#include "gpu-sim/kfd/hooks.h"
#include "support/error.h"

namespace cuvee::sim {
namespace {

// As many as there are render nodes.
constexpr std::size_t kMaxGpus = 64;

std::vector<const GpuTarget*> parse_targets(std::string_view list) {
  std::vector<const GpuTarget*> targets;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    targets.push_back(&gpu_target(list.substr(start, end - start)));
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
  auto driver = std::make_unique<Driver>(parse_targets(gpus), stats_path);
  install_hooks(rocr, *driver);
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
