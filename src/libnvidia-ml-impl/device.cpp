#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "libnvidia-ml-impl/session.h"
#include "support/format.h"

using namespace cuvee::nvml;

namespace {

std::string uuid_text(const Gpu& gpu) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    text += cuvee::format("{}{:02x}", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", gpu.uuid[i]);
  }
  return text;
}

nvmlDevice_t find_gpu(const std::function<bool(const Gpu&)>& matches) {
  const std::span all = gpus();
  const auto found = std::ranges::find_if(all, matches);
  require(found != all.end(), NVML_ERROR_NOT_FOUND);
  return handle_of(*found);
}

nvmlPciInfo_t pci_info(const Gpu& gpu) {
  nvmlPciInfo_t info{};
  info.domain = gpu.pci_domain;
  info.bus = gpu.pci_bus;
  info.device = gpu.pci_device;
  info.pciDeviceId = gpu.pci_id;
  std::snprintf(info.busIdLegacy, sizeof info.busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
                NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(&info));
  std::snprintf(info.busId, sizeof info.busId, NVML_DEVICE_PCI_BUS_ID_FMT, NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(&info));
  return info;
}

std::uint64_t free_memory(const Gpu& gpu) {
  if (const std::optional<std::uint64_t> free = free_memory_if_in_use(gpu)) return *free;
  for (const Gpu& now : ask_probe()) {
    if (std::ranges::equal(now.uuid, gpu.uuid)) return now.free_memory;
  }
  throw NVML_ERROR_GPU_IS_LOST;
}

// The driver API knows of no other process. PyTorch needs an answer to report that it is out of memory.
template <class Info>
nvmlReturn_t list_processes(nvmlDevice_t device, unsigned* count, Info* processes) {
  return call([&] {
    const unsigned room = out(count);
    *count = free_memory_if_in_use(gpu_of(device)) ? 1 : 0;
    if (*count == 0) return;
    require(room > 0, NVML_ERROR_INSUFFICIENT_SIZE);
    // All ones mean "not available" for the memory, and "none" for the MIG instances.
    std::memset(&out(processes), 0xff, sizeof(Info));
    processes->pid = getpid();
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return call([&] { out(count) = gpus().size(); });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return call([&] {
    require(index < gpus().size());
    out(device) = handle_of(gpus()[index]);
  });
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return call([&] {
    require(uuid != nullptr);
    out(device) = find_gpu([&](const Gpu& gpu) { return strcasecmp(uuid_text(gpu).c_str(), uuid) == 0; });
  });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* id, nvmlDevice_t* device) {
  return call([&] {
    require(id != nullptr);
    unsigned domain = 0;
    unsigned bus = 0;
    unsigned slot = 0;
    // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): a number that overflows names no device.
    require(std::ranges::count(std::string_view(id), ':') == 2 ? std::sscanf(id, "%x:%x:%x", &domain, &bus, &slot) == 3
                                                               : std::sscanf(id, "%x:%x", &bus, &slot) == 2);
    // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
    out(device) = find_gpu([&](const Gpu& gpu) {
      const nvmlPciInfo_t info = pci_info(gpu);
      return info.domain == domain && info.bus == bus && info.device == slot;
    });
  });
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return call([&] { out(index) = &gpu_of(device) - gpus().data(); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  return call([&] { copy_text(gpu_of(device).name, name, size); });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  return call([&] { copy_text(uuid_text(gpu_of(device)), uuid, size); });
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* info) {
  return call([&] { out(info) = pci_info(gpu_of(device)); });
}

// The callers of this one have a shorter structure.
nvmlReturn_t nvmlDeviceGetPciInfo_v2(nvmlDevice_t device, nvmlPciInfo_t* info) {
  return call([&] {
    const nvmlPciInfo_t whole = pci_info(gpu_of(device));
    std::memcpy(&out(info), &whole, offsetof(nvmlPciInfo_t, busId));
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return call([&] {
    const Gpu& gpu = gpu_of(device);
    nvmlMemory_t& result = out(memory);
    const std::uint64_t free = free_memory(gpu);
    result = {.total = gpu.total_memory, .free = free, .used = gpu.total_memory - free};
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  return call([&] {
    const Gpu& gpu = gpu_of(device);
    require(out(memory).version == nvmlMemory_v2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    const std::uint64_t free = free_memory(gpu);
    *memory = {.version = nvmlMemory_v2, .total = gpu.total_memory, .free = free, .used = gpu.total_memory - free};
  });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return call([&] {
    out(major) = gpu_of(device).capability_major;
    out(minor) = gpu_of(device).capability_minor;
  });
}

// The one that goes with the compute capability.
nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t* architecture) {
  static constexpr std::pair<int, nvmlDeviceArchitecture_t> kFirstCapabilities[] = {
      {0, NVML_DEVICE_ARCH_KEPLER},    {50, NVML_DEVICE_ARCH_MAXWELL}, {60, NVML_DEVICE_ARCH_PASCAL},
      {70, NVML_DEVICE_ARCH_VOLTA},    {75, NVML_DEVICE_ARCH_TURING},  {80, NVML_DEVICE_ARCH_AMPERE},
      {89, NVML_DEVICE_ARCH_ADA},      {90, NVML_DEVICE_ARCH_HOPPER},  {100, NVML_DEVICE_ARCH_BLACKWELL},
      {130, NVML_DEVICE_ARCH_UNKNOWN},
  };
  return call([&] {
    const Gpu& gpu = gpu_of(device);
    for (const auto& [first, named] : kFirstCapabilities) {
      if (first <= gpu.capability_major * 10 + gpu.capability_minor) out(architecture) = named;
    }
  });
}

nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t device, nvmlBrandType_t* brand) {
  return call([&] {
    gpu_of(device);
    out(brand) = NVML_BRAND_UNKNOWN;
  });
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  return call([&] {
    gpu_of(device);
    out(mode) = NVML_COMPUTEMODE_DEFAULT;
  });
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* megahertz) {
  return call([&] {
    const Gpu& gpu = gpu_of(device);
    require(type < NVML_CLOCK_COUNT);
    require(type != NVML_CLOCK_VIDEO, NVML_ERROR_NOT_SUPPORTED);
    out(megahertz) = (type == NVML_CLOCK_MEM ? gpu.memory_clock_khz : gpu.clock_khz) / 1000;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned* bits) {
  return call([&] { out(bits) = gpu_of(device).memory_bus_bits; });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t peer, nvmlGpuP2PCapsIndex_t capability,
                                    nvmlGpuP2PStatus_t* status) {
  return call([&] {
    const auto index = &gpu_of(peer) - gpus().data();
    const bool reaches = device == peer || (index < 64 && (gpu_of(device).peers >> index & 1) != 0);
    const bool is_access = capability == NVML_P2P_CAPS_INDEX_READ || capability == NVML_P2P_CAPS_INDEX_WRITE;
    out(status) = reaches && is_access ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
  });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* list) {
  return list_processes(device, count, list);
}

// Older names.

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* id, nvmlDevice_t* device) {
  return nvmlDeviceGetHandleByPciBusId_v2(id, device);
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* info) {
  return nvmlDeviceGetPciInfo_v2(device, info);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_v2_t* list) {
  return list_processes(device, count, list);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_v1_t* list) {
  return list_processes(device, count, list);
}
