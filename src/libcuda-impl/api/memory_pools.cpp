#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/api/ipc.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/graph_resources.h"
#include "libcuda-impl/core/memory_pool.h"
#include "support/error.h"

namespace cuvee::api {
namespace {

bool is_policy(CUmemPool_attribute attribute) { return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

void allocate(CUdeviceptr* address, std::size_t size, MemoryPool& pool, Stream& stream) {
  out(address) = 0;
  stream.context().check();
  if (size == 0) return;
  if (capture::includes(stream)) {
    const auto memory = GraphMemory::create(pool.device(), size);
    capture::add(stream, AllocateWork{memory});
    *address = memory->allocation().address;
  } else {
    *address = pool.allocate(stream, size);
  }
}

}  // namespace

void cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
  const auto stream = stream_from(handle);
  allocate(address, size, *MemoryPool::current_of(stream->context().device()), *stream);
}

void cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  allocate(address, size, *MemoryPool::get(pool), *stream_from(stream));
}

void cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  const auto stream = stream_from(handle);
  if (address == 0) return;
  if (capture::includes(*stream)) return capture::add(*stream, FreeWork{GraphMemory::at(address)});
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->address == address && allocation->kind == MemoryKind::device);
  if (const auto lender = allocation->lender.lock()) return lender->take_back(allocation, stream.get());
  require(allocation->origin == Origin::allocation);
  FencePtr idle = stream->ordered_fence();
  require(address_space().remove(allocation));
  release_after(std::move(idle), allocation);
}

void cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  CUmemoryPool& result = out(pool);
  const Device& device = device_for(deref(properties).location, properties->allocType);
  const bool shareable = properties->handleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  require(shareable || properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
  require(properties->usage == 0, CUDA_ERROR_NOT_SUPPORTED);
  result = MemoryPool::create(device, properties->maxSize, shareable)->handle();
}

void cuMemPoolExportToShareableHandle(void* file, CUmemoryPool pool, CUmemAllocationHandleType type,
                                      unsigned long long flags) {
  int& result = out(static_cast<int*>(file));
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
  result = MemoryPool::get(pool)->export_file();
}

void cuMemPoolImportFromShareableHandle(CUmemoryPool* pool, void* file, CUmemAllocationHandleType type,
                                        unsigned long long flags) {
  CUmemoryPool& result = out(pool);
  require(flags == 0);
  result = MemoryPool::import_file(descriptor_from(file, type))->handle();
}

void cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr address) {
  CUmemPoolPtrExportData& result = out(data);
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->address == address);
  const auto pool = std::dynamic_pointer_cast<MemoryPool>(allocation->lender.lock());
  result = to_opaque<CUmemPoolPtrExportData>(deref(pool.get()).export_pointer(*allocation));
}

void cuMemPoolImportPointer(CUdeviceptr* address, CUmemoryPool pool, CUmemPoolPtrExportData* data) {
  CUdeviceptr& result = out(address);
  result = MemoryPool::get(pool)->import_pointer(from_opaque<ipc::MemoryHandle>(deref(data)));
}

void cuMemPoolDestroy(CUmemoryPool pool) { MemoryPool::get(pool)->destroy(); }

void cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) { MemoryPool::get(pool)->trim(keep); }

void cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const std::uint64_t found = MemoryPool::get(pool)->attribute(attribute);
  if (is_policy(attribute)) {
    out(static_cast<int*>(value)) = static_cast<int>(found);
  } else {
    out(static_cast<cuuint64_t*>(value)) = found;
  }
}

void cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  MemoryPool::get(pool)->set_attribute(
      attribute, is_policy(attribute) ? deref(static_cast<int*>(value)) : deref(static_cast<cuuint64_t*>(value)));
}

void cuMemPoolGetAccess(CUmemAccess_flags* access, CUmemoryPool handle, CUmemLocation* location) {
  const auto pool = MemoryPool::get(handle);
  const Device& user = device_for(deref(location));
  const bool allowed = &user == &pool->device() || address_space().has_peer_access(*pool, user);
  out(access) = allowed ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

void cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* accesses, size_t count) {
  const auto pool = MemoryPool::get(handle);
  for (const CUmemAccessDesc& access : array(accesses, count)) {
    const Device& user = device_for(access.location);
    const bool allowed = access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    if (&user == &pool->device()) {
      require(allowed, CUDA_ERROR_INVALID_DEVICE);
      continue;
    }
    require(allowed || access.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE);
    require(!allowed || user.gpu().can_access(pool->device().gpu()), CUDA_ERROR_INVALID_DEVICE);
    if (allowed && pool->is_imported()) {
      fail(ErrorKind::unsupported, "cuvee cannot share an imported pool with another GPU.");
    }
    address_space().set_peer_access(*pool, user, allowed);
  }
}

void cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  out(pool) = MemoryPool::default_of(device_for(deref(location), type))->handle();
}

void cuMemGetMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  out(pool) = MemoryPool::current_of(device_for(deref(location), type))->handle();
}

void cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  api::cuDeviceSetMemPool(device_for(deref(location), type).ordinal(), pool);
}

void cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  out(pool) = MemoryPool::default_of(device_at(device))->handle();
}

void cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  out(pool) = MemoryPool::current_of(device_at(device))->handle();
}

void cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle) {
  const auto pool = MemoryPool::get(handle);
  require(&pool->device() == &device_at(device));
  pool->make_current();
}

}  // namespace cuvee::api
