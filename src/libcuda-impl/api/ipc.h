#pragma once

#include <cstdint>
#include <cstring>

#include "libcuda-impl/core/failure.h"

namespace cuvee::api {

// Programs compare the bytes of a handle, so those that are not used are zero.
template <class Opaque, class Handle>
Opaque to_opaque(const Handle& handle) {
  static_assert(sizeof(Handle) <= sizeof(Opaque) && std::has_unique_object_representations_v<Handle>);
  Opaque opaque{};
  std::memcpy(&opaque, &handle, sizeof handle);
  return opaque;
}

template <class Handle, class Opaque>
Handle from_opaque(const Opaque& opaque) {
  Handle handle;
  std::memcpy(static_cast<void*>(&handle), &opaque, sizeof handle);
  return handle;
}

// A shareable handle is passed as the pointer's own value.
inline int descriptor_from(void* handle, CUmemAllocationHandleType type) {
  driver::require(type != CU_MEM_HANDLE_TYPE_NONE);
  driver::require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
  return static_cast<int>(reinterpret_cast<std::intptr_t>(handle));
}

}  // namespace cuvee::api
