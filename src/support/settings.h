#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/lane_policy.h"

namespace cuvee {

// The environment variables that cuvee reads. A value that makes no sense gets the default. One that is for
// users also has a row in variables.cpp.
struct Settings {
  std::vector<std::string> simulated_gpus;  // CUVEE_SIM
  std::vector<std::string> sim_bus;         // CUVEE_SIM_BUS
  std::filesystem::path sim_stats;          // CUVEE_SIM_STATS
  std::filesystem::path cache_dir;          // CUVEE_CACHE_DIR; empty when there is no cache (CUDA_CACHE_DISABLE)
  std::uint64_t cache_size = std::uint64_t{4} << 30;     // CUVEE_CACHE_SIZE
  std::filesystem::path dump_dir;                        // CUVEE_DUMP_DIR
  std::filesystem::path replace_dir;                     // CUVEE_REPLACE_DIR
  int compute_capability = 86;                           // CUVEE_CC, as major * 10 + minor
  LanePolicy lanes = LanePolicy::checked;                // CUVEE_LANES
  std::optional<unsigned> compile_ahead;                 // CUVEE_COMPILE_AHEAD
  std::uint64_t worker_memory = std::uint64_t{8} << 30;  // CUVEE_WORKER_MEMORY
  unsigned worker_seconds = 1800;                        // CUVEE_WORKER_SECONDS
  std::optional<std::string> visible_devices;            // CUDA_VISIBLE_DEVICES
  bool devices_in_bus_order = false;                     // CUDA_DEVICE_ORDER
  bool launch_blocking = false;                          // CUDA_LAUNCH_BLOCKING
  bool eager_loading = false;                            // CUDA_MODULE_LOADING

  // Paths are made absolute, because the program may change its folder later. `mistakes` gets a line for each value
  // that is ignored.
  static Settings from_environment(std::vector<std::string>* mistakes = nullptr);
};

// The environment as it was at the first call. Valid during process exit.
const Settings& settings();

}  // namespace cuvee
