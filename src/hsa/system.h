#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hsa/rocr.h"
#include "support/gpu_target.h"

namespace cuvee::hsa {

// An APU has no memory but the host's. Its pool may be only what the firmware set aside, often 512 MiB, so its device
// memory goes on in host memory that the GPU caches like its own.
struct UnifiedMemory {
  hsa_amd_memory_pool_t overflow{};
  std::uint64_t pool_size = 0;
  std::uint64_t available_at_start = 0;
  bool host_maps_pool = false;
  std::atomic<std::uint64_t> in_use{0};  // by Buffers, in either pool
};

// A GPU that cuvee can compile for. What an older ROCr cannot tell is zero.
struct Gpu {
  hsa_agent_t agent{};
  const GpuTarget* target = nullptr;
  std::string name;  // as sold
  std::array<std::uint8_t, 16> uuid{};
  std::uint32_t chip_id = 0;
  std::uint32_t pci_domain = 0, pci_bus = 0, pci_device = 0, pci_function = 0;
  std::uint32_t compute_units = 0;
  std::uint32_t simds_per_compute_unit = 0;
  std::uint32_t clock_mhz = 0;
  std::uint32_t memory_clock_mhz = 0;
  std::uint32_t memory_bus_bits = 0;
  std::uint32_t l2_cache_size = 0;
  std::uint32_t lds_size = 0;  // of a compute unit, and the most that a workgroup can have
  bool integrated = false;
  hsa_amd_memory_pool_t memory{};
  std::uint64_t memory_size = 0;           // an APU's may be more than its pool's
  std::shared_ptr<UnifiedMemory> unified;  // null unless it is an APU

  std::optional<std::uint64_t> available_memory() const;
  std::optional<std::uint64_t> available_in_pool() const;
  bool can_access(const Gpu& owner) const;
  // Whether its add, exchange and compare-and-swap on host memory are atomic for the host too.
  bool has_host_atomics() const;
};

// The machine as ROCr sees it. It lives until the process ends: programs free GPU memory in their static destructors.
struct System {
  hsa_agent_t cpu{};
  hsa_amd_memory_pool_t host_memory{};  // coherent with every GPU, also while kernels run
  hsa_amd_memory_pool_t kernarg_memory{};
  std::vector<Gpu> gpus;
  std::vector<hsa_agent_t> gpu_agents;
  std::uint64_t ticks_per_second = 0;  // of timeouts and time stamps
};

// The first call starts the first ROCr that finds a GPU. If none does, it throws an Error that says what is missing.
const System& system();

// ROCr aborts the process at a memory fault unless there is a handler. It runs on a thread of ROCr's, and must not
// throw. ROCr reports only the first fault of a process.
using MemoryFaultHandler = std::function<void(std::uint64_t address, bool read_only)>;
void on_memory_fault(MemoryFaultHandler handler);

}  // namespace cuvee::hsa
