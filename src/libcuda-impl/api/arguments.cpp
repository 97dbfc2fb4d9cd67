#include "libcuda-impl/api/arguments.h"

#include "libcuda-impl/api/call.h"
#include "libcuda-impl/core/function.h"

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

}  // namespace cuvee::api
