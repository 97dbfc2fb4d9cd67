#pragma once

#include <span>
#include <string_view>

#include "libcuda-impl/cuda_api.h"

// What generate_entry_points.py reads from CUDA's headers.
namespace cuvee::api {

struct EntryPoint {
  std::string_view name;  // without a suffix
  int version;            // of CUDA, that introduced this signature
  bool per_thread;
  void* function;
};

// Sorted by name, then version, with a per-thread variant after the plain one.
std::span<const EntryPoint> entry_points();

struct ErrorName {
  CUresult result;
  const char* name;
};
std::span<const ErrorName> error_names();

}  // namespace cuvee::api
