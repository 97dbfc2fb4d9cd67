#include "libcuda-impl/core/virtual_memory.h"

#include <unistd.h>

#include <bit>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

void require_granules(std::size_t size) {
  require(size != 0 && size % VirtualMemory::kGranularity == 0);
  require(size < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
}

hsa_access_permission_t permission_for(CUmemAccess_flags access) {
  if (access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) return HSA_ACCESS_PERMISSION_RW;
  if (access == CU_MEM_ACCESS_FLAGS_PROT_READ) return HSA_ACCESS_PERMISSION_RO;
  require(access == CU_MEM_ACCESS_FLAGS_PROT_NONE);
  return HSA_ACCESS_PERMISSION_NONE;
}

const Device& owner_of(const hsa::PhysicalMemory& memory) {
  for (const auto& device : devices()) {
    if (memory.belongs_to(device->gpu())) return *device;
  }
  fail(ErrorKind::unsupported, "the program imported memory of a GPU that it cannot see.");
}

}  // namespace

PhysicalAllocation::PhysicalAllocation(const Device& device, std::size_t size, const CUmemAllocationProp& properties)
    : memory_(device.gpu(), size), device_(device), properties_(properties) {}

PhysicalAllocation::PhysicalAllocation(int file)
    : memory_(file),
      device_(owner_of(memory_)),
      properties_{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                  .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, device_.ordinal()}} {}

std::uint64_t VirtualMemory::reserve(std::size_t size, std::size_t alignment, std::uint64_t wish) {
  require(size != 0 && size % getpagesize() == 0);
  require(size < kAddressSpaceSize && alignment < kAddressSpaceSize, CUDA_ERROR_OUT_OF_MEMORY);
  require(std::popcount(alignment) <= 1);
  alignment = std::max(alignment, kGranularity);
  auto range = std::make_unique<hsa::AddressRange>(size, alignment, wish % alignment == 0 ? wish : 0);
  const std::uint64_t address = range->address();
  const std::lock_guard lock(mutex_);
  ranges_[address] = std::move(range);
  return address;
}

void VirtualMemory::unreserve(std::uint64_t address, std::size_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = ranges_.find(address);
  require(found != ranges_.end() && found->second->size() == size && !any_mapped(address, size));
  ranges_.erase(found);
}

std::pair<std::uint64_t, std::size_t> VirtualMemory::range_of(std::uint64_t mapped_address) {
  const std::lock_guard lock(mutex_);
  require(any_mapped(mapped_address, 1));
  const hsa::AddressRange& range = *std::prev(ranges_.upper_bound(mapped_address))->second;
  return {range.address(), range.size()};
}

PhysicalAllocation* VirtualMemory::create(const Device& device, std::size_t size,
                                          const CUmemAllocationProp& properties) {
  require_granules(size);
  const auto physical = std::make_shared<PhysicalAllocation>(device, size, properties);
  physical->references_ = 1;
  return physical->publish();
}

PhysicalAllocation* VirtualMemory::import_file(int file) {
  const auto physical = std::make_shared<PhysicalAllocation>(file);
  physical->references_ = 1;
  memory_is_shared = true;
  return physical->publish();
}

PhysicalAllocation* VirtualMemory::retain(std::uint64_t mapped_address) {
  const std::lock_guard lock(mutex_);
  PhysicalAllocation& physical = *mapping_at(mapped_address).physical;
  return physical.references_++ == 0 ? physical.publish() : physical.handle();
}

void VirtualMemory::release(PhysicalAllocation& physical) {
  const std::lock_guard lock(mutex_);
  require(physical.references_ > 0);
  if (--physical.references_ == 0) physical.retire();
}

void VirtualMemory::map(std::uint64_t address, std::size_t size, std::shared_ptr<PhysicalAllocation> physical) {
  require_granules(size);
  require(address % kGranularity == 0 && size <= physical->memory_.size());
  const std::lock_guard lock(mutex_);
  const auto after = ranges_.upper_bound(address);
  require(after != ranges_.begin());
  hsa::AddressRange& range = *std::prev(after)->second;
  require(address + size <= range.address() + range.size() && !any_mapped(address, size));

  auto allocation = std::make_shared<Allocation>();
  allocation->origin = Origin::mapping;
  allocation->address = address;
  allocation->size = size;
  allocation->device = &physical->device_;
  allocation->access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  allocation->handle_types = physical->properties_.requestedHandleTypes;
  auto addresses = std::make_unique<hsa::AddressRange::Part>(range, address, size);
  auto mapping = std::make_unique<hsa::Mapping>(address, size, physical->memory_);
  mappings_[address] = {std::move(physical), std::move(addresses), std::move(mapping), allocation};
  address_space().add(allocation);
}

void VirtualMemory::unmap(std::uint64_t address, std::size_t size) {
  for (const auto& context : live_contexts()) context->finish();
  const std::lock_guard lock(mutex_);
  for (const Mapped* mapped : run_of(address, size)) {
    const AllocationPtr allocation = mapped->allocation;
    address_space().remove(allocation);
    mappings_.erase(allocation->address);
  }
}

void VirtualMemory::set_access(std::uint64_t address, std::size_t size, const Device& device,
                               CUmemAccess_flags access) {
  const hsa_access_permission_t permission = permission_for(access);
  const std::lock_guard lock(mutex_);
  for (Mapped* mapped : run_of(address, size)) {
    const Device& owner = mapped->physical->device_;
    require(&device == &owner || device.gpu().can_access(owner.gpu()), CUDA_ERROR_INVALID_DEVICE);
    if (mapped->access[&device] == access) continue;
    mapped->mapping->set_access(device.gpu(), permission);
    mapped->access[&device] = access;
    if (&device == &owner) mapped->allocation->access = access;
  }
}

CUmemAccess_flags VirtualMemory::access(std::uint64_t address, const Device& device) {
  const std::lock_guard lock(mutex_);
  return mapping_at(address).access[&device];
}

std::shared_ptr<PhysicalAllocation> VirtualMemory::physical_at(std::uint64_t mapped_address) {
  const std::lock_guard lock(mutex_);
  return mapping_at(mapped_address).physical;
}

VirtualMemory::Mapped& VirtualMemory::mapping_at(std::uint64_t address) {
  require(any_mapped(address, 1));
  return std::prev(mappings_.upper_bound(address))->second;
}

std::vector<VirtualMemory::Mapped*> VirtualMemory::run_of(std::uint64_t address, std::size_t size) {
  std::vector<Mapped*> run;
  do {
    const auto found = mappings_.find(address);
    require(found != mappings_.end() && found->second.allocation->size <= size);
    run.push_back(&found->second);
    address += found->second.allocation->size;
    size -= found->second.allocation->size;
  } while (size != 0);
  return run;
}

bool VirtualMemory::any_mapped(std::uint64_t address, std::size_t size) const {
  const auto after = mappings_.lower_bound(address + size);
  return after != mappings_.begin() && std::prev(after)->first + std::prev(after)->second.allocation->size > address;
}

VirtualMemory& virtual_memory() {
  static auto* const instance = hsa::has_virtual_memory() ? new VirtualMemory : nullptr;
  if (instance == nullptr) {
    fail(ErrorKind::unsupported,
         "CUDA's virtual memory calls need a newer ROCr or kernel driver than this machine has.");
  }
  return *instance;
}

}  // namespace cuvee::driver
