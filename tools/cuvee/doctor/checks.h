// The checks that only look at files and variables.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "cuvee/doctor/finding.h"

namespace cuvee::doctor {

struct Machine {
  std::filesystem::path root = "/";   // of /dev, /sys and /etc
  std::vector<gid_t> session_groups;  // that this process is in
  std::vector<gid_t> account_groups;  // that the user would be in after logging in again

  static Machine this_one();
};

// /dev/kfd, the GPUs that it lists, and whether this user may open them.
Findings check_kernel_driver(const Machine& machine);

// `folder` is the one that should hold libcuda.so.1.
Findings check_installation(const std::filesystem::path& folder);
Findings check_other_drivers(const Machine& machine, const std::filesystem::path& folder);

Findings check_cache(const std::filesystem::path& folder);
Findings check_variables();

}  // namespace cuvee::doctor
