#include "jit/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace cuvee::jit {

unsigned available_cores() {
  cpu_set_t allowed;
  const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  long quota = 0;
  long period = 0;
  // Without a quota, the file is missing or starts with "max".
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) || period <= 0) return cores;
  return std::clamp(quota / period, 1L, cores);
}

bool has_idle_core() {
  std::string average;
  long runnable = 0;
  std::ifstream("/proc/loadavg") >> average >> average >> average >> runnable;
  return runnable - 1 < sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace cuvee::jit
