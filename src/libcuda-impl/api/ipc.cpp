// Sharing with other processes. The calls for pools and for virtual memory are with their own kind.

#include "libcuda-impl/api/ipc.h"

#include <fcntl.h>
#include <unistd.h>

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/event.h"
#include "libcuda-impl/core/ipc_event.h"
#include "libcuda-impl/core/ipc_memory.h"
#include "libcuda-impl/core/virtual_memory.h"
#include "support/error.h"

namespace cuvee::api {

void cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  CUipcMemHandle& result = out(handle);
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && ipc::is_exportable(*allocation));
  result = to_opaque<CUipcMemHandle>(ipc::export_memory(*allocation));
}

void cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  CUdeviceptr& result = out(address);
  const auto context = current_context();
  require((flags & ~CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) == 0);
  result = ipc::open_memory(context, from_opaque<ipc::MemoryHandle>(handle));
}

void cuIpcCloseMemHandle(CUdeviceptr address) { ipc::close_memory(address); }

void cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event_handle) {
  CUipcEventHandle& result = out(handle);
  const auto event = Event::get(event_handle);
  require(event->shared() != nullptr, CUDA_ERROR_INVALID_HANDLE);
  result = to_opaque<CUipcEventHandle>(event->shared()->handle());
}

void cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  CUevent& result = out(event);
  const auto context = current_context();
  const auto records = std::make_shared<ipc::EventRecords>(from_opaque<ipc::EventHandle>(handle));
  result = std::make_shared<Event>(context, records)->publish(context.get());
}

// AMD's driver makes a dma-buf only of a whole block of memory, and the caller will take the range to be at its start.
// So this cannot be done for every range, and CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED is zero.
void cuMemGetHandleForAddressRange(void* file, CUdeviceptr address, size_t size, CUmemRangeHandleType type,
                                   unsigned long long flags) {
  int& result = out(static_cast<int*>(file));
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && size != 0 && (address | size) % getpagesize() == 0);
  require(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags <= CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
  const bool is_mapping = allocation->origin == Origin::mapping;
  require(is_mapping || size <= align_up(allocation->size, getpagesize()) - allocation->offset_of(address));
  ipc::require_support();
  hsa::FilePart part;
  if (flags == 0 && address == allocation->address) {
    if (ipc::is_exportable(*allocation)) part = hsa::export_buffer(*allocation->buffer);
    if (is_mapping && size <= allocation->size) {
      part.file = Descriptor(virtual_memory().physical_at(address)->memory().export_file());
    }
  }
  if (!part.file || part.offset != 0) {
    fail(ErrorKind::unsupported,
         "cuvee makes a dma-buf only of device memory from the start of one mapping, or of one allocation of 2 MiB or "
         "more.");
  }
  memory_is_shared = true;
  result = fcntl(part.file.get(), F_DUPFD_CLOEXEC, 0);
  require(result >= 0, CUDA_ERROR_OPERATING_SYSTEM);
}

}  // namespace cuvee::api
