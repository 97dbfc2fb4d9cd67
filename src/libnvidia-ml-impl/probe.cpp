#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "libnvidia-ml-impl/gpu.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/process.h"

namespace cuvee::nvml {

std::vector<Gpu> ask_probe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail(ErrorKind::system, "cannot make a pipe: {}", std::strerror(errno));
  const Descriptor input(ends[0]);
  // LD_LIBRARY_PATH stays, so that the probe finds the ROCr that the program would.
  const pid_t probe = start_helper(installed_file("cuvee-nvml-probe"), "--answer",
                                   {"CUDA_VISIBLE_DEVICES=", "LD_PRELOAD="}, {{Descriptor(ends[1]), kProbeOutput}});
  std::vector<Gpu> gpus;
  for (Gpu gpu; input.read_all(reinterpret_cast<char*>(&gpu), sizeof gpu);) gpus.push_back(gpu);
  wait_for_exit(probe);
  return gpus;
}

}  // namespace cuvee::nvml
