#include "libcuda-impl/api/arguments.h"

#include "libcuda-impl/api/call.h"
#include "libcuda-impl/core/function.h"
#include "support/error.h"

namespace cuvee::api {

std::shared_ptr<Stream> stream_from(CUstream handle) {
  if (handle == nullptr) handle = per_thread_default_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return current_context()->legacy_stream();
  if (handle == CU_STREAM_PER_THREAD) return per_thread_stream(current_context());
  return Stream::get(handle);
}

std::shared_ptr<Context> context_from(CUcontext handle) {
  return handle != nullptr ? Context::get(handle) : current_context_unchecked();
}

std::shared_ptr<Function> function_from(CUfunction handle, Context* context) {
  if (const std::shared_ptr<Kernel> kernel = Kernel::find(handle)) {
    return context != nullptr ? kernel->function_in(*context) : kernel->function_in(*current_context());
  }
  std::shared_ptr<Function> function = Function::get(handle);
  require(context == nullptr || context == &function->module().context(), CUDA_ERROR_INVALID_HANDLE);
  return function;
}

const Device& device_for(const CUmemLocation& location, CUmemAllocationType type) {
  require(location.type != CU_MEM_LOCATION_TYPE_INVALID && type != CU_MEM_ALLOCATION_TYPE_INVALID);
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE || type != CU_MEM_ALLOCATION_TYPE_PINNED) {
    fail(ErrorKind::unsupported, "cuvee's pools and virtual memory hold device memory, not host or managed memory.");
  }
  return device_at(location.id);
}

void require_own_access(const Device& owner, std::span<const CUmemAccessDesc> accesses) {
  for (const CUmemAccessDesc& access : accesses) {
    if (&device_for(access.location) == &owner) {
      require(access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CUDA_ERROR_INVALID_DEVICE);
    } else if (access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
      fail(ErrorKind::unsupported, "cuvee cannot share the memory of a graph with another GPU.");
    }
  }
}

}  // namespace cuvee::api
