#include "hsa/virtual_memory.h"

#include "support/error.h"

namespace cuvee::hsa {

bool has_virtual_memory() {
  // The last of the functions to have been added.
  if (rocr().hsa_amd_vmem_address_reserve_align == nullptr) return false;
  bool supported = false;
  rocr().hsa_system_get_info(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED, &supported);
  return supported;
}

PhysicalMemory::PhysicalMemory(const Gpu& gpu, std::size_t size) {
  if (rocr().hsa_amd_vmem_handle_create(gpu.memory, size, MEMORY_TYPE_PINNED, 0, &handle_) != HSA_STATUS_SUCCESS) {
    fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
  }
}

Mapping::Mapping(std::uint64_t address, std::size_t size, const PhysicalMemory& memory)
    : start_(reinterpret_cast<void*>(address)), size_(size) {
  check(rocr().hsa_amd_vmem_map(start_, size, 0, memory.handle(), 0), "map memory");
}

void Mapping::set_access(const Gpu& gpu, hsa_access_permission_t permission) {
  const hsa_amd_memory_access_desc_t access{permission, gpu.agent};
  check(rocr().hsa_amd_vmem_set_access(start_, size_, &access, 1), "give a GPU access to memory");
}

}  // namespace cuvee::hsa
