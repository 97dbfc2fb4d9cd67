#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cuvee::nvml {

// What the driver API tells of a GPU. It is sent between processes as it is.
struct Gpu {
  char name[96];
  unsigned char uuid[16];
  int pci_domain, pci_bus, pci_device, pci_id;
  int capability_major, capability_minor;
  int clock_khz, memory_clock_khz, memory_bus_bits;
  std::uint64_t peers;  // a bit for each GPU whose memory it can reach
  std::uint64_t total_memory, free_memory;
};

// Starts the driver in this process. Throws an Error.
std::vector<Gpu> ask_driver();

// Has another process call ask_driver(), for all the machine's GPUs. Programs use NVML so as not to start the driver:
// they go on to fork, or to set CUDA_VISIBLE_DEVICES, which NVML ignores. Empty if the driver cannot start.
std::vector<Gpu> ask_probe();
inline constexpr int kProbeOutput = 3;  // the descriptor that it answers on

// The GPU's free memory, if this process already has a context on it. This starts nothing.
std::optional<std::uint64_t> free_memory_if_in_use(const Gpu& gpu);

}  // namespace cuvee::nvml
