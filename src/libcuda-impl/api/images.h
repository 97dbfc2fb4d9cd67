#pragma once

#include "jit/image.h"
#include "libcuda-impl/api/arguments.h"
#include "support/error.h"
#include "support/settings.h"

namespace cuvee::api {

// `preserved` says that the program keeps the bytes for as long as they are loaded.
inline jit::Image image_at(const void* data, bool preserved = false) {
  require(data != nullptr);
  const int capability = settings().compute_capability;
  return preserved ? jit::Image::borrow(data, capability) : jit::Image::copy(data, capability);
}

inline jit::Image image_in_file(const char* path) {
  try {
    return jit::Image::from_file(text(path), settings().compute_capability);
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::not_found, CUDA_ERROR_FILE_NOT_FOUND);
    throw;
  }
}

}  // namespace cuvee::api
