#pragma once

#include <cstddef>
#include <cstdint>

#include "hsa/address_range.h"
#include "hsa/system.h"

// Addresses and device memory that are had separately, and joined by a mapping. Sizes are whole pages.
namespace cuvee::hsa {

// Nothing else here may be used without it.
bool has_virtual_memory();

class PhysicalMemory {
 public:
  PhysicalMemory(const Gpu& gpu, std::size_t size);
  // From a dma-buf, which need not stay open.
  explicit PhysicalMemory(int file);
  ~PhysicalMemory();
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;

  hsa_amd_vmem_alloc_handle_t handle() const { return handle_; }
  std::size_t size() const { return size_; }
  bool belongs_to(const Gpu& gpu) const;

  // A new descriptor of it as a dma-buf, for the caller to close.
  int export_file() const;

 private:
  hsa_amd_vmem_alloc_handle_t handle_{};
  std::size_t size_ = 0;
};

// No GPU can touch it until it is given access. The memory and an AddressRange::Part must outlive it.
class Mapping {
 public:
  Mapping(std::uint64_t address, std::size_t size, const PhysicalMemory& memory);
  ~Mapping() { rocr().hsa_amd_vmem_unmap(start_, size_); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  void set_access(const Gpu& gpu, hsa_access_permission_t permission);

 private:
  void* start_;
  std::size_t size_;
};

}  // namespace cuvee::hsa
