// What a program can ask and say about its memory.

#include <cstring>

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/memory_pool.h"
#include "libcuda-impl/core/virtual_memory.h"

namespace cuvee::api {
namespace {

// Zero for an attribute that there is not.
std::size_t size_of(CUpointer_attribute attribute) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    case CU_POINTER_ATTRIBUTE_MAPPED:
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return 4;
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS: return 0;
    default: return attribute > 0 && attribute <= CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID ? 8 : 0;
  }
}

std::uint64_t value_of(CUpointer_attribute attribute, const Allocation& allocation, CUdeviceptr address) {
  const std::size_t offset = allocation.offset_of(address);
  const bool is_mapping = allocation.origin == Origin::mapping;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: {
      const auto context = allocation.context.lock();
      return context ? address_of(context->handle()) : 0;
    }
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: {
      const auto pool = std::dynamic_pointer_cast<MemoryPool>(allocation.lender.lock());
      return pool ? address_of(pool->handle()) : 0;
    }
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return memory_type(allocation);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return allocation.address + offset;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return allocation.host != nullptr ? address_of(allocation.host + offset) : 0;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return allocation.sync_memops ? 1 : 0;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return allocation.id;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return allocation.kind == MemoryKind::managed ? 1 : 0;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return allocation.device->ordinal();
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return is_mapping ? virtual_memory().range_of(address).first : address - offset;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return is_mapping ? virtual_memory().range_of(address).second : allocation.size;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return address - offset;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return allocation.size;
    case CU_POINTER_ATTRIBUTE_MAPPED: return 1;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return address_space().can_reach(current_context_unchecked()->device(), allocation) ? allocation.access.load()
                                                                                          : 0;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return ipc::is_exportable(allocation) && hsa::has_dma_buf() ? 1 : 0;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return allocation.handle_types;
    default: return 0;  // there is no GPUDirect, and no decompression engine
  }
}

void store(void* data, CUpointer_attribute attribute, std::uint64_t value) {
  require(data != nullptr && size_of(attribute) != 0);
  std::memcpy(data, &value, size_of(attribute));
}

CUmemLocation location_of(CUdevice device) {
  return device == CU_DEVICE_CPU ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST}
                                 : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, device};
}

CUmemLocation checked(CUmemLocation location) {
  require(location.type >= CU_MEM_LOCATION_TYPE_DEVICE && location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) device_at(location.id);
  if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) return {CU_MEM_LOCATION_TYPE_HOST};
  if (location.type == CU_MEM_LOCATION_TYPE_HOST) location.id = 0;
  return location;
}

CUdevice device_of(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_INVALID) return CU_DEVICE_INVALID;
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

int range_value(CUmem_range_attribute attribute, const PageAdvice& advice) {
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: return advice.read_mostly ? 1 : 0;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: return device_of(advice.preferred);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: return advice.preferred.type;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: return advice.preferred.id;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: return device_of(advice.last_prefetch);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: return advice.last_prefetch.type;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: return advice.last_prefetch.id;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

// Programs ask about any pointer to learn whether it is CUDA's, so that answer is no exception.
CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  const AllocationPtr allocation = address_space().find(address);
  if (!allocation) return CUDA_ERROR_INVALID_VALUE;
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation->host != nullptr);
  store(data, attribute, value_of(attribute, *allocation, address));
  return CUDA_SUCCESS;
}

void cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  const AllocationPtr allocation = address_space().find(address);
  for (const CUpointer_attribute attribute : array(attributes, count)) {
    const std::uint64_t none = attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? CU_DEVICE_INVALID : 0;
    store(deref(data++), attribute, allocation ? value_of(attribute, *allocation, address) : none);
  }
}

void cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  allocation->sync_memops = deref(static_cast<const char*>(value)) != 0;
}

void cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location) {
  require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
  const bool has_location = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
  location = has_location ? checked(location) : CUmemLocation{};
  const std::uint64_t bit = has_location ? std::uint64_t{1} << ((device_of(location) + 1) % 64) : 0;
  for_each_page(address, size, [&](PageAdvice& page) {
    switch (advice) {
      case CU_MEM_ADVISE_SET_READ_MOSTLY: page.read_mostly = true; break;
      case CU_MEM_ADVISE_UNSET_READ_MOSTLY: page.read_mostly = false; break;
      case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
      case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: page.preferred = location; break;
      case CU_MEM_ADVISE_SET_ACCESSED_BY: page.accessed_by |= bit; break;
      case CU_MEM_ADVISE_UNSET_ACCESSED_BY: page.accessed_by &= ~bit; break;
    }
  });
}

void cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device) {
  api::cuMemAdvise_v2(address, size, advice, location_of(device));
}

void cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags, CUstream stream) {
  stream_from(stream);
  require(flags == 0);
  location = checked(location);
  for_each_page(address, size, [&](PageAdvice& page) { page.last_prefetch = location; });
}

void cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device, CUstream stream) {
  api::cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}

void cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, CUmemLocation* locations,
                             size_t* starts, size_t location_count, unsigned long long flags, CUstream stream) {
  require(stream_from(stream)->kind() != Stream::Kind::legacy);
  require(addresses != nullptr && sizes != nullptr && locations != nullptr && flags == 0);
  for (std::size_t i = 0; i < count; ++i) {
    api::cuMemPrefetchAsync_v2(addresses[i], sizes[i], locations[run_holding(i, array(starts, location_count))], 0,
                               stream);
  }
}

// Discarding lets the driver drop the contents, and does not oblige it to.
void cuMemDiscardBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, unsigned long long flags,
                            CUstream stream) {
  require(stream_from(stream)->kind() != Stream::Kind::legacy);
  require(addresses != nullptr && sizes != nullptr && flags == 0);
  for (std::size_t i = 0; i < count; ++i) common_advice(addresses[i], sizes[i]);
}

void cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, CUmemLocation* locations,
                                       size_t* starts, size_t location_count, unsigned long long flags,
                                       CUstream stream) {
  api::cuMemPrefetchBatchAsync(addresses, sizes, count, locations, starts, location_count, flags, stream);
}

// It promises that only some streams use the memory. Here all of them, and the host, can at any time.
void cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t size, unsigned flags) {
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
  require(flags != CU_MEM_ATTACH_SINGLE || stream->kind() != Stream::Kind::legacy);
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->kind == MemoryKind::managed && allocation->address == address);
  require(size == 0 || size == allocation->size);
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE);
}

void cuMemRangeGetAttribute(void* data, size_t data_size, CUmem_range_attribute attribute, CUdeviceptr address,
                            size_t size) {
  const PageAdvice advice = common_advice(address, size);
  require(data_size != 0 && data_size % sizeof(int) == 0);
  const std::span values = array(static_cast<int*>(data), data_size / sizeof(int));
  if (attribute != CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    require(values.size() == 1);
    values[0] = range_value(attribute, advice);
    return;
  }
  std::uint64_t remaining = advice.accessed_by;
  for (int& value : values) {
    value = remaining != 0 ? std::countr_zero(remaining) - 1 : CU_DEVICE_INVALID;
    remaining &= remaining - 1;
  }
}

void cuMemRangeGetAttributes(void** data, size_t* data_sizes, CUmem_range_attribute* attributes, size_t count,
                             CUdeviceptr address, size_t size) {
  for (const CUmem_range_attribute attribute : array(attributes, count)) {
    api::cuMemRangeGetAttribute(deref(data++), deref(data_sizes++), attribute, address, size);
  }
}

}  // namespace cuvee::api
