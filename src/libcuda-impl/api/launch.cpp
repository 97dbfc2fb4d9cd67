#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/function.h"
#include "support/settings.h"

namespace cuvee::api {
namespace {

Parameters parameters_from(void** pointers, void** extra) {
  const void* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const std::size_t*>(extra[1]);
  }
  if (buffer == nullptr) return {.pointers = pointers};
  require(pointers == nullptr);
  return {.packed = {static_cast<const std::byte*>(buffer), deref(size)}};
}

void launch(CUfunction handle, const LaunchShape& shape, CUstream stream_handle, const Parameters& parameters) {
  const auto stream = stream_from(stream_handle);
  const auto function = function_from(handle, &stream->context());
  function->check(shape, parameters);
  stream->launch(*function, shape, parameters);
  if (settings().launch_blocking) stream->synchronize();
}

}  // namespace

void cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                    unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream, void** parameters,
                    void** extra) {
  launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared}, stream,
         parameters_from(parameters, extra));
}

void cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  require(function != nullptr);
  const auto stream = stream_from(handle);
  stream->enqueue(HostTask{[function, data, &context = stream->context()](CUresult status) {
    if (status == CUDA_SUCCESS) context.run_host_function([&] { function(data); });
  }});
}

}  // namespace cuvee::api
