#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/ipc_server.h"

// Device memory of one process that another has mapped.
namespace cuvee::driver::ipc {

using GpuId = std::array<std::uint8_t, 16>;

struct MemoryHandle {
  static constexpr std::uint64_t kTag = 0x316d'6565'7675'63;  // "cuveem1"

  std::uint64_t tag = kTag;
  Ticket ticket;
  std::uint64_t size = 0;
  std::uint64_t pool = 0;  // its shared id, or zero for memory from cuMemAlloc
  GpuId gpu{};
};

// Throws if this ROCr or kernel driver cannot share memory.
void require_support();

// Whether cuIpcGetMemHandle takes it.
bool is_exportable(const Allocation& allocation);

// The same each time, and good until the allocation is freed.
MemoryHandle export_memory(Allocation& allocation, std::uint64_t pool = 0);

// A new mapping, which is not in the address space yet. Null if the memory has been freed.
AllocationPtr import_memory(const Device& user, const MemoryHandle& handle);

// A context maps each handle once, and counts how often it was opened.
std::uint64_t open_memory(const std::shared_ptr<Context>& context, const MemoryHandle& handle);
void close_memory(std::uint64_t address);

}  // namespace cuvee::driver::ipc
