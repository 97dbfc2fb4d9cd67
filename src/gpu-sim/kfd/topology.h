#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "support/gpu_target.h"

namespace cuvee::sim {

// The card that stands for a GPU target.
struct Card {
  std::string_view target;
  const char* product_name;
  std::uint32_t device_id, family_id;
  std::uint32_t shader_engines, arrays_per_engine, compute_units;
  std::uint32_t clock_mhz;
  std::uint64_t memory_bytes;  // of an APU, the part of the host's that is set aside
  std::uint32_t memory_bus_bits, memory_clock_mhz;
  std::uint32_t cache_kib[3];  // by level; 0 if there is none
  std::uint32_t firmware, sdma_firmware;
};

// Throws an Error if the target has no card.
const Card& card_for(const GpuTarget& target);

// An MI300X is eight dies, each of which runs a share of a dispatch and has scratch of its own.
inline std::uint32_t compute_dies(const GpuTarget& target) { return target.major == 9 && target.minor >= 4 ? 8 : 1; }

// How the GPUs are plugged in. The defaults ask most of a runtime, but for the atomics.
struct Bus {
  bool large_bar = false;  // the host and the other GPUs can map a card's memory
  bool atomics = true;

  // From the words of CUVEE_SIM_BUS. Throws an Error for one that it does not know.
  static Bus named(std::span<const std::string> words);

  bool host_maps(const GpuTarget& target) const { return large_bar || target.integrated; }
  bool peers_map(const GpuTarget& target) const { return large_bar && !target.integrated; }
};

// GPUs are numbered from 0 in the order of CUVEE_SIM. The kernel driver knows each by these two other numbers.
constexpr std::uint32_t gpu_id_of(std::size_t index) { return 0x4100 + index; }
constexpr std::uint32_t render_minor_of(std::size_t index) { return 128 + index; }

inline constexpr std::string_view kTopologyFolder = "/sys/devices/virtual/kfd/kfd/topology/";

// The text of each file under kTopologyFolder, by relative path. Node 0 is the CPU, and the GPUs follow.
// No GPU has shared virtual memory, so locked host memory has a second address.
std::map<std::string, std::string, std::less<>> topology_files(std::span<const GpuTarget* const> targets, Bus bus);

}  // namespace cuvee::sim
