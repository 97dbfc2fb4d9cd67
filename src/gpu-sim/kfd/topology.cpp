#include "gpu-sim/kfd/topology.h"

#include <hsakmt/hsakmttypes.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "gpu-sim/isa/generation.h"
#include "support/error.h"
#include "support/nearest.h"

namespace cuvee::sim {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

// clang-format off
constexpr Card kCards[] = {
    {"gfx900", "AMD Radeon RX Vega 64 (simulated)", 0x687f, 141, 4, 1, 64,
     1630, 8176 * kMiB, 2048, 945, {16, 4096, 0}, 468, 434},
    {"gfx902", "AMD Radeon Vega 11 Graphics (simulated)", 0x15dd, 142, 1, 1, 11,
     1250, 2048 * kMiB, 128, 1467, {16, 1024, 0}, 468, 169},
    {"gfx906", "AMD Radeon VII (simulated)", 0x66af, 141, 4, 1, 60,
     1801, 16368 * kMiB, 4096, 1000, {16, 4096, 0}, 472, 145},
    {"gfx909", "AMD Radeon Vega 3 Graphics (simulated)", 0x15d9, 142, 1, 1, 3,
     1000, 512 * kMiB, 128, 1200, {16, 512, 0}, 468, 169},
    {"gfx90c", "AMD Radeon Vega 8 Graphics (simulated)", 0x1638, 142, 1, 1, 8,
     2000, 512 * kMiB, 128, 1600, {16, 1024, 0}, 472, 40},
    {"gfx908", "AMD Instinct MI100 (simulated)", 0x738c, 141, 8, 1, 120,
     1502, 32752 * kMiB, 4096, 1200, {16, 8192, 0}, 65, 18},
    {"gfx90a", "AMD Instinct MI210 (simulated)", 0x740f, 141, 8, 1, 104,
     1700, 65520 * kMiB, 4096, 1600, {16, 8192, 0}, 83, 8},
    {"gfx942", "AMD Instinct MI300X (simulated)", 0x74a1, 141, 32, 1, 304,
     2100, 196592 * kMiB, 8192, 1300, {32, 4096, 262144}, 150, 19},
    {"gfx1010", "AMD Radeon RX 5700 XT (simulated)", 0x731f, 143, 2, 2, 40,
     1905, 8176 * kMiB, 256, 875, {16, 4096, 0}, 151, 35},
    {"gfx1011", "AMD Radeon Pro V520 (simulated)", 0x7360, 143, 2, 2, 36,
     1600, 8176 * kMiB, 2048, 1000, {16, 4096, 0}, 151, 44},
    {"gfx1012", "AMD Radeon RX 5500 XT (simulated)", 0x7340, 143, 1, 2, 22,
     1845, 8176 * kMiB, 128, 875, {16, 2048, 0}, 123, 41},
    {"gfx1013", "AMD BC-250 (simulated)", 0x13fe, 143, 2, 2, 24,
     2000, 512 * kMiB, 256, 875, {16, 2048, 0}, 144, 52},
    {"gfx1030", "AMD Radeon RX 6900 XT (simulated)", 0x73bf, 143, 4, 2, 80,
     2250, 16368 * kMiB, 256, 1000, {16, 4096, 131072}, 118, 83},
    {"gfx1031", "AMD Radeon RX 6700 XT (simulated)", 0x73df, 143, 2, 2, 40,
     2581, 12272 * kMiB, 192, 1000, {16, 3072, 98304}, 118, 80},
    {"gfx1032", "AMD Radeon RX 6600 XT (simulated)", 0x73ff, 143, 2, 2, 32,
     2589, 8176 * kMiB, 128, 1000, {16, 2048, 32768}, 118, 76},
    {"gfx1033", "AMD Custom GPU 0405 (simulated)", 0x163f, 144, 1, 1, 8,
     1600, 1024 * kMiB, 128, 687, {16, 1024, 0}, 118, 70},
    {"gfx1034", "AMD Radeon RX 6500 XT (simulated)", 0x743f, 143, 1, 2, 16,
     2815, 4080 * kMiB, 64, 1124, {16, 1024, 16384}, 118, 34},
    {"gfx1035", "AMD Radeon 680M (simulated)", 0x1681, 146, 1, 2, 12,
     2200, 512 * kMiB, 128, 2400, {16, 2048, 0}, 118, 47},
    {"gfx1036", "AMD Radeon 610M (simulated)", 0x164e, 151, 1, 1, 2,
     2200, 512 * kMiB, 128, 2400, {16, 256, 0}, 21, 9},
    {"gfx1100", "AMD Radeon RX 7900 XTX (simulated)", 0x744c, 145, 6, 2, 96,
     2500, 24560 * kMiB, 384, 1250, {32, 6144, 98304}, 550, 21},
    {"gfx1101", "AMD Radeon RX 7800 XT (simulated)", 0x747e, 145, 3, 2, 60,
     2430, 16368 * kMiB, 256, 1218, {32, 4096, 65536}, 550, 22},
    {"gfx1102", "AMD Radeon RX 7600 (simulated)", 0x7480, 145, 2, 2, 32,
     2655, 8176 * kMiB, 128, 1124, {32, 2048, 32768}, 550, 19},
    {"gfx1103", "AMD Radeon 780M (simulated)", 0x15bf, 148, 1, 2, 12,
     2700, 512 * kMiB, 128, 2800, {32, 2048, 0}, 40, 21},
    {"gfx1150", "AMD Radeon 890M (simulated)", 0x150e, 150, 1, 2, 16,
     2900, 512 * kMiB, 128, 2800, {32, 2048, 0}, 29, 11},
    {"gfx1151", "AMD Radeon 8060S (simulated)", 0x1586, 150, 2, 2, 40,
     2900, 512 * kMiB, 256, 1000, {32, 2048, 32768}, 29, 14},
    {"gfx1152", "AMD Radeon 860M (simulated)", 0x1114, 150, 1, 1, 8,
     3000, 512 * kMiB, 128, 2800, {32, 1024, 0}, 11, 11},
    {"gfx1200", "AMD Radeon RX 9060 XT (simulated)", 0x7590, 152, 2, 2, 32,
     3130, 16304 * kMiB, 128, 1258, {32, 4096, 32768}, 1012, 838},
    {"gfx1201", "AMD Radeon RX 9070 XT (simulated)", 0x7550, 152, 4, 2, 64,
     2970, 16304 * kMiB, 256, 1258, {32, 8192, 65536}, 1012, 838},
};
// clang-format on

constexpr std::uint32_t kAmdVendorId = 0x1002;
constexpr std::uint32_t kDoorbellHoldsPacketIndex = 2 << 12;
constexpr std::uint32_t kHasSramEcc = 1 << 26;
constexpr std::uint32_t kFirmwareReportsExceptions = 1 << 29;
constexpr std::uint32_t kDataCache = 1, kCpuCache = 4, kGpuCache = 8;

using Files = std::map<std::string, std::string, std::less<>>;

std::string properties(std::initializer_list<std::pair<std::string_view, std::uint64_t>> values) {
  std::string text;
  for (const auto& [name, value] : values) text += cuvee::format("{} {}\n", name, value);
  return text;
}

std::string pcie_link(std::size_t from, std::size_t to, bool atomics) {
  constexpr std::uint32_t kFlagsAreValid = 1, kNoAtomics = 4 | 8;
  return properties({{"type", HSA_IOLINKTYPE_PCIEXPRESS},
                     {"node_from", from},
                     {"node_to", to},
                     {"weight", 20},
                     {"min_bandwidth", 312},
                     {"max_bandwidth", 32000},
                     {"flags", kFlagsAreValid | (atomics ? 0 : kNoAtomics)}});
}

// Linux lists a link to a GPU only where its memory can be mapped that way. Returns their number.
std::size_t add_links(Files& files, std::size_t from, std::span<const GpuTarget* const> targets, Bus bus) {
  std::size_t count = 0;
  for (std::size_t to = 1; to <= targets.size(); ++to) {
    const GpuTarget& target = *targets[to - 1];
    if (from == 0 ? !bus.host_maps(target) : to == from || !bus.peers_map(target) || targets[from - 1]->integrated)
      continue;
    const char* folder = from == 0 ? "io_links" : "p2p_links";
    files[cuvee::format("nodes/{}/{}/{}/properties", from, folder, count++)] = pcie_link(from, to, bus.atomics);
  }
  return count;
}

void add_cpu(Files& files, std::size_t links) {
  files["nodes/0/gpu_id"] = "0\n";
  // With a cache listed here, ROCr does not go looking through the host's own folders.
  files["nodes/0/properties"] = properties({{"cpu_cores_count", sysconf(_SC_NPROCESSORS_ONLN)},
                                            {"mem_banks_count", 1},
                                            {"caches_count", 1},
                                            {"io_links_count", links},
                                            {"p2p_links_count", 0}});
  files["nodes/0/mem_banks/0/properties"] = properties(
      {{"heap_type", HSA_HEAPTYPE_SYSTEM}, {"size_in_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}});
  files["nodes/0/caches/0/properties"] =
      properties({{"level", 1}, {"size", 32}, {"cache_line_size", 64}, {"type", kDataCache | kCpuCache}});
}

void add_gpu(Files& files, std::size_t index, const GpuTarget& target, Bus bus, std::size_t peers) {
  const Card& card = card_for(target);
  const std::string node = cuvee::format("nodes/{}/", index + 1);
  const std::uint32_t first_simd = 0x80001000 + index * 0x1000;
  const std::uint32_t arrays = card.shader_engines * card.arrays_per_engine;
  const std::uint32_t simds_per_unit = GpuTarget::kSimdsPerProcessor / target.units_per_processor();
  const std::size_t cache_levels = card.cache_kib[2] != 0 ? 3 : 2;
  const std::uint32_t pci_bus = 3 + index;

  files[node + "gpu_id"] = cuvee::format("{}\n", gpu_id_of(index));
  files[node + "properties"] = properties({
      {"cpu_cores_count", 0},
      {"simd_count", card.compute_units * simds_per_unit},
      {"mem_banks_count", 1},
      {"caches_count", cache_levels},
      {"io_links_count", 1},
      {"p2p_links_count", peers},
      {"simd_id_base", first_simd},
      {"max_waves_per_simd", target.max_waves_per_simd},
      {"lds_size_in_kb", target.lds_bytes / 1024},
      {"num_gws", 64},
      {"wave_front_size", target.wave_size},
      {"array_count", arrays},
      {"simd_arrays_per_engine", card.arrays_per_engine},
      {"cu_per_simd_array", (card.compute_units + arrays - 1) / arrays},
      {"simd_per_cu", simds_per_unit},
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
      {"capability",
       kDoorbellHoldsPacketIndex | kFirmwareReportsExceptions | (isa::Generation(target).has_ecc ? kHasSramEcc : 0)},
      {"sdma_fw_version", card.sdma_firmware},
      {"unique_id", std::uint64_t{card.device_id} << 48 | gpu_id_of(index)},
      {"num_xcc", compute_dies(target)},
  });
  const auto heap = bus.host_maps(target) ? HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC : HSA_HEAPTYPE_FRAME_BUFFER_PRIVATE;
  files[node + "mem_banks/0/properties"] = properties({{"heap_type", heap},
                                                       {"size_in_bytes", card.memory_bytes},
                                                       {"width", card.memory_bus_bits},
                                                       {"mem_clk_max", card.memory_clock_mhz}});
  for (std::size_t level = 0; level < cache_levels; ++level) {
    files[cuvee::format("{}caches/{}/properties", node, level)] = properties({{"processor_id_low", first_simd},
                                                                              {"level", level + 1},
                                                                              {"size", card.cache_kib[level]},
                                                                              {"cache_line_size", 128},
                                                                              {"type", kDataCache | kGpuCache}});
  }
  files[node + "io_links/0/properties"] = pcie_link(index + 1, 0, bus.atomics);
}

}  // namespace

const Card& card_for(const GpuTarget& target) {
  const auto* card = std::ranges::find(kCards, target.processor, &Card::target);
  if (card == std::end(kCards)) fail(ErrorKind::unsupported, "the simulator has no card with a {}", target.name);
  if (target.xnack == GpuMode::on)
    fail(ErrorKind::unsupported, "the simulator cannot retry accesses, as {} does", target.name);
  return *card;
}

Bus Bus::named(std::span<const std::string> words) {
  Bus bus;
  for (const std::string& word : words) {
    if (word == "large-bar") {
      bus.large_bar = true;
    } else if (word == "no-atomics") {
      bus.atomics = false;
    } else {
      fail(ErrorKind::invalid_argument, "CUVEE_SIM_BUS takes large-bar and no-atomics, not '{}'.{}", word,
           did_you_mean(word, std::vector<std::string>{"large-bar", "no-atomics"}));
    }
  }
  return bus;
}

Files topology_files(std::span<const GpuTarget* const> targets, Bus bus) {
  Files files;
  files["generation_id"] = "1\n";
  files["system_properties"] = properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}});
  add_cpu(files, add_links(files, 0, targets, bus));
  for (std::size_t index = 0; index < targets.size(); ++index) {
    add_gpu(files, index, *targets[index], bus, add_links(files, index + 1, targets, bus));
  }
  return files;
}

}  // namespace cuvee::sim
