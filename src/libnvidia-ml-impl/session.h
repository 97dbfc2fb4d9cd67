#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <functional>
#include <span>
#include <string_view>

#include "libnvidia-ml-impl/gpu.h"

// The time from nvmlInit to its nvmlShutdown, and what the entry points share. They fail by throwing an nvmlReturn_t.
namespace cuvee::nvml {

nvmlReturn_t begin_session(bool needs_gpu);
nvmlReturn_t end_session();

// Turns what `body` throws into the result. The second first checks that there is a session.
nvmlReturn_t guarded(const std::function<void()>& body);
nvmlReturn_t call(const std::function<void()>& body);

// For the generated entry points that stand in for all that is not implemented.
int unsupported(const char* name);

// Within call(). A GPU's address is its handle.
std::span<const Gpu> gpus();
const Gpu& gpu_of(nvmlDevice_t device);
nvmlDevice_t handle_of(const Gpu& gpu);

inline void require(bool holds, nvmlReturn_t otherwise = NVML_ERROR_INVALID_ARGUMENT) {
  if (!holds) throw otherwise;
}

template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

void copy_text(std::string_view text, char* buffer, unsigned size);

}  // namespace cuvee::nvml
