#include "gpu-sim/kfd/topology.h"

#include <hsakmt/hsakmttypes.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "support/error.h"

namespace cuvee::sim {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

constexpr Card kCards[] = {
    {.target = "gfx1030",
     .product_name = "AMD Radeon RX 6900 XT (simulated)",
     .device_id = 0x73bf,
     .family_id = 143,
     .shader_engines = 4,
     .compute_units = 80,
     .clock_mhz = 2250,
     .memory_bytes = 16368 * kMiB,
     .memory_bus_bits = 256,
     .memory_clock_mhz = 1000,
     .cache_kib = {16, 4096, 131072},
     .firmware = 118,
     .sdma_firmware = 83},
    {.target = "gfx1100",
     .product_name = "AMD Radeon RX 7900 XTX (simulated)",
     .device_id = 0x744c,
     .family_id = 145,
     .shader_engines = 6,
     .compute_units = 96,
     .clock_mhz = 2500,
     .memory_bytes = 24560 * kMiB,
     .memory_bus_bits = 384,
     .memory_clock_mhz = 1250,
     .cache_kib = {32, 6144, 98304},
     .firmware = 550,
     .sdma_firmware = 21},
};

constexpr std::uint32_t kAmdVendorId = 0x1002;
constexpr std::uint32_t kArraysPerEngine = 2;
constexpr std::uint32_t kDoorbellHoldsPacketIndex = 2 << 12;
constexpr std::uint32_t kFirmwareReportsExceptions = 1 << 29;
constexpr std::uint32_t kDataCache = 1, kCpuCache = 4, kGpuCache = 8;

using Files = std::map<std::string, std::string, std::less<>>;

std::string properties(std::initializer_list<std::pair<std::string_view, std::uint64_t>> values) {
  std::string text;
  for (const auto& [name, value] : values) text += cuvee::format("{} {}\n", name, value);
  return text;
}

std::string pcie_link(std::size_t from, std::size_t to) {
  return properties({{"type", HSA_IOLINKTYPE_PCIEXPRESS},
                     {"node_from", from},
                     {"node_to", to},
                     {"weight", 20},
                     {"min_bandwidth", 312},
                     {"max_bandwidth", 32000},
                     {"flags", 1}});
}

void add_cpu(Files& files, std::size_t gpu_count) {
  files["nodes/0/gpu_id"] = "0\n";
  // With a cache listed here, ROCr does not go looking through the host's own folders.
  files["nodes/0/properties"] = properties({{"cpu_cores_count", sysconf(_SC_NPROCESSORS_ONLN)},
                                            {"mem_banks_count", 1},
                                            {"caches_count", 1},
                                            {"io_links_count", gpu_count},
                                            {"p2p_links_count", 0}});
  files["nodes/0/mem_banks/0/properties"] = properties(
      {{"heap_type", HSA_HEAPTYPE_SYSTEM}, {"size_in_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}});
  files["nodes/0/caches/0/properties"] =
      properties({{"level", 1}, {"size", 32}, {"cache_line_size", 64}, {"type", kDataCache | kCpuCache}});
  for (std::size_t index = 0; index < gpu_count; ++index) {
    files[cuvee::format("nodes/0/io_links/{}/properties", index)] = pcie_link(0, index + 1);
  }
}

void add_gpu(Files& files, std::size_t index, const GpuTarget& target) {
  const Card& card = card_for(target);
  const std::string node = cuvee::format("nodes/{}/", index + 1);
  const std::uint32_t first_simd = 0x80001000 + index * 0x1000;
  const std::uint32_t arrays = card.shader_engines * kArraysPerEngine;
  const std::uint32_t pci_bus = 3 + index;

  files[node + "gpu_id"] = cuvee::format("{}\n", gpu_id_of(index));
  files[node + "properties"] = properties({
      {"cpu_cores_count", 0},
      {"simd_count", card.compute_units * kSimdsPerComputeUnit},
      {"mem_banks_count", 1},
      {"caches_count", std::size(card.cache_kib)},
      {"io_links_count", 1},
      {"p2p_links_count", 0},
      {"simd_id_base", first_simd},
      {"max_waves_per_simd", target.max_waves_per_simd},
      {"lds_size_in_kb", kLdsBytesPerComputeUnit / 1024},
      {"num_gws", 64},
      {"wave_front_size", target.wave_size},
      {"array_count", arrays},
      {"simd_arrays_per_engine", kArraysPerEngine},
      {"cu_per_simd_array", card.compute_units / arrays},
      {"simd_per_cu", kSimdsPerComputeUnit},
      {"max_slots_scratch_cu", 32},
      {"gfx_target_version", target.major * 10000 + target.minor * 100 + target.stepping},
      {"vendor_id", kAmdVendorId},
      {"device_id", card.device_id},
      {"location_id", pci_bus << 8},
      {"domain", 0},
      {"drm_render_minor", render_minor_of(index)},
      {"num_sdma_engines", 2},
      {"num_sdma_queues_per_engine", 6},
      {"num_cp_queues", 8},
      {"max_engine_clk_fcompute", card.clock_mhz},
      {"fw_version", card.firmware},
      {"capability", kDoorbellHoldsPacketIndex | kFirmwareReportsExceptions},
      {"sdma_fw_version", card.sdma_firmware},
      {"unique_id", std::uint64_t{card.device_id} << 48 | gpu_id_of(index)},
      {"num_xcc", 1},
  });
  files[node + "mem_banks/0/properties"] = properties({{"heap_type", HSA_HEAPTYPE_FRAME_BUFFER_PRIVATE},
                                                       {"size_in_bytes", card.memory_bytes},
                                                       {"width", card.memory_bus_bits},
                                                       {"mem_clk_max", card.memory_clock_mhz}});
  for (std::size_t level = 0; level < std::size(card.cache_kib); ++level) {
    files[cuvee::format("{}caches/{}/properties", node, level)] = properties({{"processor_id_low", first_simd},
                                                                              {"level", level + 1},
                                                                              {"size", card.cache_kib[level]},
                                                                              {"cache_line_size", 128},
                                                                              {"type", kDataCache | kGpuCache}});
  }
  files[node + "io_links/0/properties"] = pcie_link(index + 1, 0);
}

}  // namespace

const Card& card_for(const GpuTarget& target) {
  const auto* card = std::ranges::find(kCards, target.name, &Card::target);
  if (card == std::end(kCards)) fail(ErrorKind::unsupported, "the simulator has no card with a {}", target.name);
  return *card;
}

Files topology_files(std::span<const GpuTarget* const> targets) {
  Files files;
  files["generation_id"] = "1\n";
  files["system_properties"] = properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}});
  add_cpu(files, targets.size());
  for (std::size_t index = 0; index < targets.size(); ++index) add_gpu(files, index, *targets[index]);
  return files;
}

}  // namespace cuvee::sim
