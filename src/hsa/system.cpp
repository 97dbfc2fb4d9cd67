#include "hsa/system.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::hsa {
namespace {

template <class T>
T agent_info(hsa_agent_t agent, int attribute) {
  T value{};
  rocr().hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value);
  return value;
}

std::string agent_text(hsa_agent_t agent, int attribute) {
  return agent_info<std::array<char, 65>>(agent, attribute).data();
}

template <class T>
T pool_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute) {
  T value{};
  check(rocr().hsa_amd_memory_pool_get_info(pool, attribute, &value), "query a memory pool");
  return value;
}

template <class T>
hsa_status_t collect(T item, void* list) {
  static_cast<std::vector<T>*>(list)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

// The agent's first pool in `segment` that has all the `wanted` flags and none of the `unwanted`.
std::optional<hsa_amd_memory_pool_t> find_pool(hsa_agent_t agent, hsa_amd_segment_t segment, std::uint32_t wanted = 0,
                                               std::uint32_t unwanted = 0) {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(rocr().hsa_amd_agent_iterate_memory_pools(agent, collect, &pools), "list memory pools");
  for (const hsa_amd_memory_pool_t pool : pools) {
    if (pool_info<hsa_amd_segment_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) != segment) continue;
    const auto flags = pool_info<std::uint32_t>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
    if ((flags & wanted) == wanted && (flags & unwanted) == 0) return pool;
  }
  return std::nullopt;
}

// Many cards have no serial number, so the chip and its place on the bus are part of the identifier.
std::array<std::uint8_t, 16> make_uuid(const Gpu& gpu, std::uint32_t location) {
  const std::string text = agent_text(gpu.agent, HSA_AMD_AGENT_INFO_UUID);
  const std::uint64_t serial = text.starts_with("GPU-") ? std::strtoull(text.c_str() + 4, nullptr, 16) : 0;
  const std::uint64_t place = std::uint64_t{gpu.chip_id} << 48 | std::uint64_t{gpu.pci_domain} << 16 | location;
  std::array<std::uint8_t, 16> uuid{};
  for (int i = 0; i < 8; ++i) {
    uuid[i] = serial >> (56 - 8 * i);
    uuid[8 + i] = place >> (56 - 8 * i);
  }
  return uuid;
}

// The end of the name of the agent's instruction set, such as amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-.
std::string modes_of(hsa_agent_t agent) {
  const auto isa = agent_info<hsa_isa_t>(agent, HSA_AGENT_INFO_ISA);
  std::uint32_t length = 0;
  if (rocr().hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length) != HSA_STATUS_SUCCESS) return "";
  std::string name(length + 1, '\0');
  rocr().hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.data());
  const char* modes = std::strchr(name.c_str(), ':');
  return modes != nullptr ? modes : "";
}

std::optional<Gpu> describe_gpu(hsa_agent_t agent) {
  const std::string processor = agent_text(agent, HSA_AGENT_INFO_NAME);
  const GpuTarget* target = find_gpu_target(processor + modes_of(agent));
  const auto memory = find_pool(agent, HSA_AMD_SEGMENT_GLOBAL, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  const auto lds = find_pool(agent, HSA_AMD_SEGMENT_GROUP);
  if (target == nullptr || !memory || !lds) {
    log::warn("skipping a GPU that cuvee does not support: {}", processor);
    return std::nullopt;
  }
  const auto number = [&](int attribute) { return agent_info<std::uint32_t>(agent, attribute); };
  const std::uint32_t location = number(HSA_AMD_AGENT_INFO_BDFID) & 0xffff;
  const auto properties = agent_info<std::array<std::uint8_t, 8>>(agent, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
  Gpu gpu{
      .agent = agent,
      .target = target,
      .name = agent_text(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME),
      .chip_id = number(HSA_AMD_AGENT_INFO_CHIP_ID),
      .pci_domain = number(HSA_AMD_AGENT_INFO_DOMAIN),
      .pci_bus = location >> 8,
      .pci_device = location >> 3 & 31,
      .pci_function = location & 7,
      .compute_units = number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
      .simds_per_compute_unit = number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU),
      .clock_mhz = number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
      .memory_clock_mhz = number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY),
      .memory_bus_bits = number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH),
      .l2_cache_size = agent_info<std::array<std::uint32_t, 4>>(agent, HSA_AGENT_INFO_CACHE_SIZE)[1],
      .lds_size = static_cast<std::uint32_t>(pool_info<std::size_t>(*lds, HSA_AMD_MEMORY_POOL_INFO_SIZE)),
      // The flag's value is the index of its bit.
      .integrated = target->integrated || (properties[0] >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU & 1) != 0,
      .memory = *memory,
      .memory_size = pool_info<std::size_t>(*memory, HSA_AMD_MEMORY_POOL_INFO_SIZE),
  };
  if (gpu.name.empty()) gpu.name = "AMD " + processor;
  gpu.uuid = make_uuid(gpu, location);
  return gpu;
}

bool adopt_cpu(System& found, hsa_agent_t agent) {
  constexpr std::uint32_t kKernarg = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  const auto kernarg = find_pool(agent, HSA_AMD_SEGMENT_GLOBAL, kKernarg);
  if (!kernarg) return false;
  found.cpu = agent;
  found.kernarg_memory = *kernarg;
  found.host_memory = find_pool(agent, HSA_AMD_SEGMENT_GLOBAL, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, kKernarg)
                          .value_or(*kernarg);
  return true;
}

bool can_map(hsa_agent_t agent, hsa_amd_memory_pool_t pool) {
  auto access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  rocr().hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access);
  return access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

std::uint64_t available_host_memory() {
  std::ifstream figures("/proc/meminfo");
  std::string name;
  for (std::uint64_t kib = 0; figures >> name >> kib; figures.ignore(std::numeric_limits<int>::max(), '\n')) {
    if (name == "MemAvailable:") return kib << 10;
  }
  return std::numeric_limits<std::uint64_t>::max();
}

// Nothing tells whether the pool is set aside or is itself host memory, as it is from Linux 6.10. So the two are never
// added up. A quarter of the host's memory is left to the host.
void unify_memory(Gpu& gpu, hsa_agent_t cpu) {
  const auto overflow = find_pool(cpu, HSA_AMD_SEGMENT_GLOBAL, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  if (!overflow) return;
  const std::uint64_t pool_size = gpu.memory_size;
  gpu.memory_size = std::max(pool_size, pool_info<std::size_t>(*overflow, HSA_AMD_MEMORY_POOL_INFO_SIZE) / 4 * 3);
  const std::uint64_t available = std::max(gpu.available_in_pool().value_or(0), available_host_memory());
  gpu.unified = std::make_shared<UnifiedMemory>(*overflow, pool_size, std::min(available, gpu.memory_size),
                                                can_map(cpu, gpu.memory));
}

// ROCr leaves these out without a word.
void report_gpus_unknown_to_rocr(const std::string& path) {
  for (const std::string& processor : installed_processors()) {
    hsa_isa_t isa{};
    if (rocr().hsa_isa_from_name(("amdgcn-amd-amdhsa--" + processor).c_str(), &isa) == HSA_STATUS_SUCCESS) continue;
    log::warn("skipping a {} GPU, which {} does not know. A newer ROCr may.", processor, path);
  }
}

System discover() {
  System found;
  std::vector<hsa_agent_t> agents;
  check(rocr().hsa_iterate_agents(collect, &agents), "list the GPUs");
  bool has_cpu = false;
  for (const hsa_agent_t agent : agents) {
    const auto type = agent_info<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE);
    if (type == HSA_DEVICE_TYPE_CPU && !has_cpu) has_cpu = adopt_cpu(found, agent);
    if (type != HSA_DEVICE_TYPE_GPU) continue;
    if (auto gpu = describe_gpu(agent)) {
      found.gpus.push_back(std::move(*gpu));
      found.gpu_agents.push_back(agent);
    }
  }
  if (!has_cpu) found.gpus.clear();
  for (Gpu& gpu : found.gpus) {
    if (gpu.integrated) unify_memory(gpu, found.cpu);
  }
  check(rocr().hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &found.ticks_per_second), "read the clock");
  return found;
}

System start() {
  std::string problem;
  bool loaded_one = false;
  for (const std::string& path : rocr_candidates()) {
    try {
      open_rocr(path);
      System found = discover();
      // With an override, ROCr takes the GPU for another.
      if (std::getenv("HSA_OVERRIDE_GFX_VERSION") == nullptr) report_gpus_unknown_to_rocr(path);
      if (!found.gpus.empty()) {
        log::info("using ROCr from {}", path);
        return found;
      }
      rocr().hsa_shut_down();
      fail(ErrorKind::system, "ROCr sees no GPU that cuvee supports");
    } catch (const Error& error) {
      log::debug("{}: {}", path, error.what());
      // Why a ROCr did not start tells more than that the next one is not installed.
      if (!loaded_one) problem = error.what();
      loaded_one |= error.kind() != ErrorKind::not_found;
    }
  }
  throw Error(ErrorKind::not_found, problem);
}

}  // namespace

std::optional<std::uint64_t> Gpu::available_memory() const {
  if (!unified) return available_in_pool();
  return unified->available_at_start - std::min(unified->in_use.load(), unified->available_at_start);
}

std::optional<std::uint64_t> Gpu::available_in_pool() const {
  std::uint64_t bytes = 0;
  const auto attribute = static_cast<hsa_agent_info_t>(HSA_AMD_AGENT_INFO_MEMORY_AVAIL);
  if (rocr().hsa_agent_get_info(agent, attribute, &bytes) != HSA_STATUS_SUCCESS) return std::nullopt;
  return bytes;
}

bool Gpu::can_access(const Gpu& owner) const { return can_map(agent, owner.memory); }

bool Gpu::has_host_atomics() const {
  const hsa_amd_memory_pool_t pool = system().host_memory;
  std::uint32_t hops = 0;
  rocr().hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, &hops);
  if (hops == 0 || integrated) return integrated;
  std::vector<hsa_amd_memory_pool_link_info_t> links(hops);
  rocr().hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, links.data());
  return std::ranges::all_of(links,
                             [](const auto& link) { return link.atomic_support_32bit && link.atomic_support_64bit; });
}

const System& system() {
  static const auto* const instance = new System(start());
  return *instance;
}

void on_memory_fault(MemoryFaultHandler handler) {
  const auto forward = [](const hsa_amd_event_t* event, void* data) {
    if (event->event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) return HSA_STATUS_ERROR;
    const auto& fault = event->memory_fault;
    (*static_cast<MemoryFaultHandler*>(data))(fault.virtual_address,
                                              (fault.fault_reason_mask & HSA_AMD_MEMORY_FAULT_READ_ONLY) != 0);
    return HSA_STATUS_SUCCESS;
  };
  check(rocr().hsa_amd_register_system_event_handler(forward, new MemoryFaultHandler(std::move(handler))),
        "watch for memory faults");
}

}  // namespace cuvee::hsa
