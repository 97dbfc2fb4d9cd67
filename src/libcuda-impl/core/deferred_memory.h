#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "libcuda-impl/core/virtual_memory.h"

namespace cuvee::driver {

// The memory of an array with deferred mapping, which the program supplies later as a part of a physical allocation.
//
// Texture objects and graphs keep the array's address, so that must never change. ROCr maps a physical allocation only
// from its start. So the array lies at the end of a long reserved range, and what precedes its part is mapped before
// it.
class DeferredMemory {
 public:
  // That of CUDA's tiles.
  static constexpr std::size_t kAlignment = 64 << 10;

  // Adds an allocation that cannot be read or written until it is mapped.
  static AllocationPtr allocate(const std::shared_ptr<Context>& context, std::size_t size);
  // Throws unless allocate() made it.
  static DeferredMemory& of(const Allocation& allocation);
  explicit DeferredMemory(Allocation& allocation);

  std::size_t size() const { return align_up(allocation_.size, kAlignment); }

  // Throws if `pool` has no room for the array at that offset, or is not a tile pool of its device.
  void check(const PhysicalAllocation& pool, std::uint64_t offset) const;
  // A null `pool` unmaps it. Memory that it had is taken away only after the stream's work.
  void map(Stream& stream, std::shared_ptr<PhysicalAllocation> pool, std::uint64_t offset);

 private:
  Allocation& allocation_;  // which owns this
  hsa::AddressRange range_;
  std::mutex mutex_;
  std::shared_ptr<PhysicalAllocation> pool_;
  std::optional<hsa::AddressRange::Part> addresses_;
  std::optional<hsa::Mapping> mapping_;
};

}  // namespace cuvee::driver
