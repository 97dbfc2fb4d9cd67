#pragma once

#include <span>
#include <string>

#include "libcuda-impl/api/call.h"

namespace cuvee::api {

// A call that has returned, such as cuMemAlloc_v2(*dptr=0x7f3c00000000, bytesize=4096) = CUDA_SUCCESS.
// Only the trace looks behind pointers, other than those to text.
std::string describe_call(const char* name, std::span<const Traced> arguments, CUresult result);

}  // namespace cuvee::api
