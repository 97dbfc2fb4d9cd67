#include "hsa/virtual_memory.h"

#include <unistd.h>

#include <mutex>

#include "support/error.h"

namespace cuvee::hsa {
namespace {

// Some of ROCr's calls use its table of handles without its lock.
constinit std::mutex handles_mutex;

}  // namespace

bool has_virtual_memory() {
  // The last of the functions to have been added.
  if (rocr().hsa_amd_vmem_address_reserve_align == nullptr) return false;
  bool supported = false;
  rocr().hsa_system_get_info(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED, &supported);
  return supported;
}

PhysicalMemory::PhysicalMemory(const Gpu& gpu, std::size_t size) : size_(size) {
  const std::lock_guard lock(handles_mutex);
  if (rocr().hsa_amd_vmem_handle_create(gpu.memory, size, MEMORY_TYPE_PINNED, 0, &handle_) != HSA_STATUS_SUCCESS) {
    fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
  }
}

PhysicalMemory::PhysicalMemory(int file) {
  const std::lock_guard lock(handles_mutex);
  if (rocr().hsa_amd_vmem_import_shareable_handle(file, &handle_) != HSA_STATUS_SUCCESS) {
    fail(ErrorKind::invalid_argument, "file descriptor {} is not the exported memory of an AMD GPU.", file);
  }
  size_ = lseek(file, 0, SEEK_END);
}

PhysicalMemory::~PhysicalMemory() {
  const std::lock_guard lock(handles_mutex);
  rocr().hsa_amd_vmem_handle_release(handle_);
}

bool PhysicalMemory::belongs_to(const Gpu& gpu) const {
  const std::lock_guard lock(handles_mutex);
  hsa_amd_memory_pool_t own{};
  hsa_amd_memory_type_t type{};
  check(rocr().hsa_amd_vmem_get_alloc_properties_from_handle(handle_, &own, &type), "query device memory");
  // A ROCr after 7.2 names no pool for imported memory. A wrong guess would send a GPU's own atomics across the bus.
  if (own.handle == 0) {
    if (installed_processors().size() == 1) return true;
    fail(ErrorKind::unsupported, "this ROCr does not say which of the machine's GPUs has the imported memory.");
  }
  // Imported memory is said to be in any one of its GPU's pools, perhaps one that ROCr does not list.
  auto access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  rocr().hsa_amd_agent_memory_pool_get_info(gpu.agent, own, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access);
  return access == HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT;
}

int PhysicalMemory::export_file() const {
  const std::lock_guard lock(handles_mutex);
  int file = -1;
  check(rocr().hsa_amd_vmem_export_shareable_handle(&file, handle_, 0), "export device memory");
  return file;
}

Mapping::Mapping(std::uint64_t address, std::size_t size, const PhysicalMemory& memory)
    : start_(reinterpret_cast<void*>(address)), size_(size) {
  const std::lock_guard lock(handles_mutex);
  check(rocr().hsa_amd_vmem_map(start_, size, 0, memory.handle(), 0), "map memory");
}

void Mapping::set_access(const Gpu& gpu, hsa_access_permission_t permission) {
  const hsa_amd_memory_access_desc_t access{permission, gpu.agent};
  check(rocr().hsa_amd_vmem_set_access(start_, size_, &access, 1), "give a GPU access to memory");
}

}  // namespace cuvee::hsa
