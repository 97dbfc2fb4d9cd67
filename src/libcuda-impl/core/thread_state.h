#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {

class Context;
class Stream;

inline constinit thread_local bool in_host_function = false;

struct HostFunctionScope {
  const bool before = std::exchange(in_host_function, true);
  ~HostFunctionScope() { in_host_function = before; }
};

// The calling thread's context stack. It holds handles, so a context that another thread destroys is noticed.
std::vector<CUcontext>& context_stack();
CUcontext current_handle();

// The current context, whether or not it has failed.
std::shared_ptr<Context> current_context_unchecked();
// The current context, to do work in. Throws its sticky error.
std::shared_ptr<Context> current_context();

// The calling thread's own default stream in `context`. It ends with the thread.
std::shared_ptr<Stream> per_thread_stream(const std::shared_ptr<Context>& context);

}  // namespace cuvee::driver
