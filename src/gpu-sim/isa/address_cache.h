#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu-sim/isa/basics.h"
#include "gpu-sim/isa/gpu_memory.h"

namespace cuvee::sim::isa {

enum class Permission { read, write, execute };

// A workgroup's translation buffer. Whatever is not mapped with the permission throws a WaveFault.
class AddressCache {
 public:
  explicit AddressCache(const GpuMemory& memory) : memory_(memory) {}

  // Forgets everything if the driver has unmapped something. Until then, host pointers stay valid.
  void refresh();

  // The reference lasts until the next call.
  const Mapping& find(u64 address, Permission permission);

  // These may cross from one mapping to the next.
  void read(u64 address, std::span<std::byte> bytes);
  void write(u64 address, std::span<const std::byte> bytes);

 private:
  const GpuMemory& memory_;
  u64 generation_ = 0;
  std::vector<Mapping> mappings_;  // sorted by address
  std::size_t last_ = 0;
};

}  // namespace cuvee::sim::isa
