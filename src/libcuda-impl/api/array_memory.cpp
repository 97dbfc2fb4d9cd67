// The planes of arrays, and arrays whose memory the program supplies.

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/array.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/deferred_memory.h"

namespace cuvee::api {
namespace {

// Each keeps its array alive.
std::shared_ptr<DeferredMemory> deferred(CUarray handle) {
  const auto array = Array::get(handle);
  require(array->is_whole());
  return {array, &DeferredMemory::of(array->memory())};
}

std::shared_ptr<DeferredMemory> deferred(CUmipmappedArray handle) {
  const auto array = MipmappedArray::get(handle);
  return {array, &DeferredMemory::of(array->memory())};
}

template <class Handle>
CUDA_ARRAY_MEMORY_REQUIREMENTS requirements_of(Handle array, CUdevice device) {
  device_at(device);
  return {deferred(array)->size(), DeferredMemory::kAlignment};
}

struct Change {
  std::shared_ptr<DeferredMemory> memory;
  std::shared_ptr<PhysicalAllocation> pool;
  std::uint64_t offset = 0;
};

Change checked_change(const CUarrayMapInfo& info, const Device& device) {
  require(info.resourceType == CU_RESOURCE_TYPE_ARRAY || info.resourceType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
  require(info.deviceBitMask == std::uint64_t{1} << device.ordinal());
  require(info.flags == 0 && info.reserved[0] == 0 && info.reserved[1] == 0);
  Change change{info.resourceType == CU_RESOURCE_TYPE_ARRAY ? deferred(info.resource.array)
                                                            : deferred(info.resource.mipmap)};
  if (info.memOperationType == CU_MEM_OPERATION_TYPE_UNMAP) {
    require(info.memHandle.memHandle == 0);
    return change;
  }
  require(info.memOperationType == CU_MEM_OPERATION_TYPE_MAP && info.memHandleType == CU_MEM_HANDLE_TYPE_GENERIC);
  change.pool = PhysicalAllocation::get(reinterpret_cast<PhysicalAllocation*>(info.memHandle.memHandle));
  change.offset = info.offset;
  require(&change.pool->device() == &device);
  change.memory->check(*change.pool, change.offset);
  return change;
}

}  // namespace

void cuArrayGetPlane(CUarray* plane, CUarray handle, unsigned index) {
  const auto whole = Array::get(handle);
  require(index < whole->planes().size());
  out(plane) = whole->planes()[index]->handle();
}

void cuArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS* requirements, CUarray array, CUdevice device) {
  out(requirements) = requirements_of(array, device);
}

void cuMipmappedArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS* requirements, CUmipmappedArray array,
                                           CUdevice device) {
  out(requirements) = requirements_of(array, device);
}

// The device has no sparse arrays, and this is the manual's answer for every other kind.
CUresult cuArrayGetSparseProperties(CUDA_ARRAY_SPARSE_PROPERTIES*, CUarray array) {
  Array::get(array);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMipmappedArrayGetSparseProperties(CUDA_ARRAY_SPARSE_PROPERTIES*, CUmipmappedArray array) {
  MipmappedArray::get(array);
  return CUDA_ERROR_INVALID_VALUE;
}

void cuMemMapArrayAsync(CUarrayMapInfo* infos, unsigned count, CUstream handle) {
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
  std::vector<Change> changes;
  for (const CUarrayMapInfo& info : array(infos, count)) {
    changes.push_back(checked_change(info, stream->context().device()));
  }
  for (const Change& change : changes) change.memory->map(*stream, change.pool, change.offset);
}

}  // namespace cuvee::api
