#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/capture.h"
#include "support/error.h"

namespace cuvee::api {
namespace {

// The allocation that `address` is the start of, if it is one that the program made, and of one of these kinds.
AllocationPtr own_allocation(CUdeviceptr address, MemoryKind kind, MemoryKind other_kind) {
  AllocationPtr allocation = address_space().find(address);
  require(allocation && allocation->offset_of(address) == 0 &&
          (allocation->origin == Origin::allocation || allocation->origin == Origin::lent));
  require(allocation->kind == kind || allocation->kind == other_kind);
  capture::forbid_unless_relaxed();
  return allocation;
}

AllocationPtr host_allocation(const void* pointer) {
  AllocationPtr allocation = address_space().find(address_of(pointer));
  require(allocation && allocation->host != nullptr);
  return allocation;
}

// The one notification that CUDA has is that a process is over its memory budget, and Linux sets no budgets.
struct Notification : Handled<Notification, CUasyncCallbackHandle, CUDA_ERROR_INVALID_VALUE> {
  explicit Notification(const Device& device) : device(device) {}
  const Device& device;
};

}  // namespace

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  const Device& device = current_context()->device();
  const std::uint64_t size = device.gpu().memory_size;
  const std::optional<std::uint64_t> available = device.gpu().available_memory();
  store_if_wanted(free, available ? std::min(*available, size)
                                  : size - std::min(address_space().device_bytes_in_use(device), size));
  store_if_wanted(total, size);
}

void cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
  CUdeviceptr& result = out(address);
  const auto context = current_context();
  require(size != 0);
  capture::forbid_unless_relaxed();
  result = address_space().allocate(context, MemoryKind::device, size)->address;
}

void cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t width, size_t height, unsigned element_size) {
  require(element_size == 4 || element_size == 8 || element_size == 16);
  out(pitch) = align_up(width, kPitchAlignment);
  std::size_t size = 0;
  require(*pitch >= width && !__builtin_mul_overflow(*pitch, height, &size), CUDA_ERROR_OUT_OF_MEMORY);
  api::cuMemAlloc_v2(address, size);
}

void cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  CUdeviceptr& result = out(address);
  const auto context = current_context();
  require(size != 0 && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  result = address_space().allocate(context, MemoryKind::managed, size)->address;
}

void cuMemFree_v2(CUdeviceptr address) {
  if (address == 0) return;
  address_space().free(own_allocation(address, MemoryKind::device, MemoryKind::managed));
}

void cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const AllocationPtr allocation = address_space().find(address);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  store_if_wanted(base, address - allocation->offset_of(address));
  store_if_wanted(size, allocation->size);
}

void cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  out(pointer) = nullptr;
  const auto context = current_context();
  require((flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)) == 0);
  if (size != 0) *pointer = address_space().allocate(context, MemoryKind::pinned, size, flags)->host;
}

void cuMemAllocHost_v2(void** pointer, size_t size) { api::cuMemHostAlloc(pointer, size, 0); }

void cuMemFreeHost(void* pointer) {
  if (pointer == nullptr) return;
  address_space().free(own_allocation(address_of(pointer), MemoryKind::pinned, MemoryKind::pinned));
}

void cuMemHostRegister_v2(void* pointer, size_t size, unsigned flags) {
  const auto context = current_context();
  constexpr unsigned kSupported = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  require(pointer != nullptr && size != 0);
  require((flags & ~(kSupported | CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY)) == 0);
  require((flags & ~kSupported) == 0, CUDA_ERROR_NOT_SUPPORTED);
  address_space().register_host(context, pointer, size, flags);
}

void cuMemHostUnregister(void* pointer) {
  require(pointer != nullptr);
  const AllocationPtr allocation = address_space().find(address_of(pointer));
  require(allocation && allocation->kind == MemoryKind::registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(allocation->host == pointer);
  address_space().free(allocation);
}

void cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  require(flags == 0);
  const AllocationPtr allocation = host_allocation(pointer);
  out(address) = allocation->address + allocation->offset_of(address_of(pointer));
}

void cuMemHostGetFlags(unsigned* flags, void* pointer) {
  out(flags) = host_allocation(pointer)->host_flags | CU_MEMHOSTALLOC_DEVICEMAP;
}

void cuDeviceRegisterAsyncNotification(CUdevice ordinal, CUasyncCallback callback, void*,
                                       CUasyncCallbackHandle* handle) {
  const Device& device = device_at(ordinal);
  CUasyncCallbackHandle& result = out(handle);
  require(callback != nullptr);
  result = std::make_shared<Notification>(device)->publish();
}

void cuDeviceUnregisterAsyncNotification(CUdevice ordinal, CUasyncCallbackHandle handle) {
  const Device& device = device_at(ordinal);
  const auto notification = Notification::get(handle);
  require(&notification->device == &device);
  notification->retire();
}

// It is for a decompression engine. The device's attributes name no algorithm, so the first operation is at fault.
void cuMemBatchDecompressAsync(CUmemDecompressParams* operations, size_t count, unsigned flags, size_t* error_index,
                               CUstream stream) {
  store_if_wanted(error_index, SIZE_MAX);
  stream_from(stream);
  require(flags == 0);
  if (array(operations, count).empty()) return;
  store_if_wanted(error_index, 0);
  fail(ErrorKind::invalid_argument,
       "the program called cuMemBatchDecompressAsync, but the GPU has no decompression engine.");
}

}  // namespace cuvee::api
