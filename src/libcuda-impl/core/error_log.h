#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "libcuda-impl/cuda_api.h"

// The latest failures in words, which a program reads with cuLogs*. It does not depend on CUVEE_LOG.
namespace cuvee::driver::error_log {

// Calls the listeners on this thread, unless it is in one of them.
void record(std::string_view message);

CUlogsCallbackHandle listen(CUlogsCallback callback, void* data);
// Throws for an unknown handle. Once it returns, no other thread is in the callback.
void stop_listening(CUlogsCallbackHandle handle);

struct Excerpt {
  std::vector<std::string> lines;  // each with its line feed
  bool lost_some = false;          // earlier ones have been overwritten
  CUlogIterator end = 0;
};

// Lines are numbered from zero.
Excerpt since(CUlogIterator first);

}  // namespace cuvee::driver::error_log
