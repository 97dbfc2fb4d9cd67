#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "hsa/virtual_memory.h"
#include "libcuda-impl/core/address_space.h"

namespace cuvee::driver {

// What cuMemCreate makes. It lasts while the program holds a reference, or it is mapped.
class PhysicalAllocation : public Handled<PhysicalAllocation, PhysicalAllocation*, CUDA_ERROR_INVALID_VALUE> {
 public:
  PhysicalAllocation(const Device& device, std::size_t size, const CUmemAllocationProp& properties);
  // From a file that another has exported.
  explicit PhysicalAllocation(int file);

  const Device& device() const { return device_; }
  const CUmemAllocationProp& properties() const { return properties_; }
  const hsa::PhysicalMemory& memory() const { return memory_; }

 private:
  friend class VirtualMemory;

  const hsa::PhysicalMemory memory_;
  const Device& device_;
  const CUmemAllocationProp properties_;
  std::size_t references_ = 0;
};

class VirtualMemory {
 public:
  // The size of the GPU's large pages, and what programs expect.
  static constexpr std::size_t kGranularity = std::size_t{2} << 20;

  std::uint64_t reserve(std::size_t size, std::size_t alignment, std::uint64_t wish);
  void unreserve(std::uint64_t address, std::size_t size);

  // The start and size of the reservation that a mapped address is in.
  std::pair<std::uint64_t, std::size_t> range_of(std::uint64_t mapped_address);

  // Each adds a reference, and returns the handle.
  PhysicalAllocation* create(const Device& device, std::size_t size, const CUmemAllocationProp& properties);
  PhysicalAllocation* import_file(int file);
  PhysicalAllocation* retain(std::uint64_t mapped_address);
  void release(PhysicalAllocation& physical);

  void map(std::uint64_t address, std::size_t size, std::shared_ptr<PhysicalAllocation> physical);
  // These two take a run of whole mappings.
  void unmap(std::uint64_t address, std::size_t size);
  void set_access(std::uint64_t address, std::size_t size, const Device& device, CUmemAccess_flags access);
  CUmemAccess_flags access(std::uint64_t address, const Device& device);
  std::shared_ptr<PhysicalAllocation> physical_at(std::uint64_t mapped_address);

 private:
  struct Mapped {
    std::shared_ptr<PhysicalAllocation> physical;
    std::unique_ptr<hsa::AddressRange::Part> addresses;
    std::unique_ptr<hsa::Mapping> mapping;
    AllocationPtr allocation;
    std::map<const Device*, CUmemAccess_flags> access;
  };

  // These need the lock.
  Mapped& mapping_at(std::uint64_t address);
  std::vector<Mapped*> run_of(std::uint64_t address, std::size_t size);
  bool any_mapped(std::uint64_t address, std::size_t size) const;

  std::mutex mutex_;
  std::map<std::uint64_t, std::unique_ptr<hsa::AddressRange>> ranges_;
  std::map<std::uint64_t, Mapped> mappings_;
};

// Throws if this ROCr has no virtual memory calls.
VirtualMemory& virtual_memory();

}  // namespace cuvee::driver
