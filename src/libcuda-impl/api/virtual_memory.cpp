#include "libcuda-impl/core/virtual_memory.h"

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/api/ipc.h"

namespace cuvee::api {
namespace {

std::shared_ptr<PhysicalAllocation> physical_from(CUmemGenericAllocationHandle handle) {
  return PhysicalAllocation::get(reinterpret_cast<PhysicalAllocation*>(handle));
}

}  // namespace

void cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                   CUmemAllocationGranularity_flags option) {
  device_for(deref(properties).location, properties->type);
  require(option == CU_MEM_ALLOC_GRANULARITY_MINIMUM || option == CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  out(granularity) = VirtualMemory::kGranularity;
}

void cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr wish,
                         unsigned long long flags) {
  CUdeviceptr& result = out(address);
  require(flags == 0);
  result = virtual_memory().reserve(size, alignment, wish);
}

void cuMemAddressFree(CUdeviceptr address, size_t size) { virtual_memory().unreserve(address, size); }

void cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                 unsigned long long flags) {
  CUmemGenericAllocationHandle& result = out(handle);
  const Device& device = device_for(deref(properties).location, properties->type);
  require(flags == 0);
  require((properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0,
          CUDA_ERROR_NOT_SUPPORTED);
  CUmemAllocationProp granted = *properties;
  granted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE;
  result = address_of(virtual_memory().create(device, size, granted));
}

void cuMemRelease(CUmemGenericAllocationHandle handle) { virtual_memory().release(*physical_from(handle)); }

void cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  CUmemGenericAllocationHandle& result = out(handle);
  result = address_of(virtual_memory().retain(address_of(address)));
}

void cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  out(properties) = physical_from(handle)->properties();
}

void cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                  unsigned long long flags) {
  int& result = out(static_cast<int*>(file));
  const auto physical = physical_from(handle);
  require(flags == 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
          physical->properties().requestedHandleTypes == type);
  memory_is_shared = true;
  result = physical->memory().export_file();
}

void cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file, CUmemAllocationHandleType type) {
  CUmemGenericAllocationHandle& result = out(handle);
  result = address_of(virtual_memory().import_file(descriptor_from(file, type)));
}

void cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
              unsigned long long flags) {
  require(offset == 0 && flags == 0);
  virtual_memory().map(address, size, physical_from(handle));
}

void cuMemUnmap(CUdeviceptr address, size_t size) { virtual_memory().unmap(address, size); }

void cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* accesses, size_t count) {
  require(count != 0);
  for (const CUmemAccessDesc& access : array(accesses, count)) {
    virtual_memory().set_access(address, size, device_for(access.location), access.flags);
  }
}

void cuMemGetAccess(unsigned long long* access, const CUmemLocation* location, CUdeviceptr address) {
  out(access) = virtual_memory().access(address, device_for(deref(location)));
}

}  // namespace cuvee::api
