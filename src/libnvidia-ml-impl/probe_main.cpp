// cuvee-nvml-probe: writes a Gpu for each GPU to the descriptor that libnvidia-ml gives it. See gpu.h.

#include <unistd.h>

#include <string_view>

#include "libnvidia-ml-impl/gpu.h"
#include "support/log.h"

int main(int argc, char** argv) {
  using namespace cuvee;
  if (argc != 2 || argv[1] != std::string_view("--answer")) {
    log::error("cuvee-nvml-probe is started by cuvee's libnvidia-ml.so.1.");
    return 2;
  }
  try {
    const std::vector<nvml::Gpu> gpus = nvml::ask_driver();
    const auto size = static_cast<ssize_t>(gpus.size() * sizeof(nvml::Gpu));
    return write(nvml::kProbeOutput, gpus.data(), size) == size ? 0 : 1;
  } catch (const std::exception& error) {
    // The driver has already said what the user can do about it.
    log::info("NVML cannot list the GPUs: {}", error.what());
    return 1;
  }
}
