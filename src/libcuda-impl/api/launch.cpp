#include "libcuda-impl/api/launch.h"

#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/function.h"
#include "support/error.h"
#include "support/settings.h"

namespace cuvee::api {
namespace {

// The event that a launch attribute asks for. It may come as late as the kernel's end.
CUevent event_of(const CUlaunchAttribute& attribute) {
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) return attribute.value.programmaticEvent.event;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) return attribute.value.launchCompletionEvent.event;
  return nullptr;
}

LaunchShape cooperative_shape(const CUDA_LAUNCH_PARAMS& l) {
  return {{l.gridDimX, l.gridDimY, l.gridDimZ}, {l.blockDimX, l.blockDimY, l.blockDimZ}, l.sharedMemBytes, true};
}

// Makes each stream wait for what all of them hold so far.
void join(std::span<const std::shared_ptr<Stream>> streams) {
  std::vector<FencePtr> fences;
  for (const auto& stream : streams) fences.push_back(stream->ordered_fence());
  for (const auto& stream : streams) {
    for (const FencePtr& fence : fences) stream->enqueue(WaitFence{fence});
  }
}

}  // namespace

void launch(CUfunction function_handle, const LaunchShape& shape, CUstream stream_handle, const Parameters& parameters,
            const LaunchHints* hints) {
  const auto stream = stream_from(stream_handle);
  const auto function = function_from(function_handle, &stream->context());
  const KernelCode& code = function->check(shape, parameters);
  if (capture::includes(*stream)) {
    capture::add(*stream,
                 KernelWork{{function, shape, code.pack(parameters)}, hints != nullptr ? *hints : LaunchHints()});
    return;
  }
  stream->launch(*function, code, shape, parameters);
  if (settings().launch_blocking) stream->synchronize();
}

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

void apply_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value, LaunchShape& shape,
                     LaunchHints& hints) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE: break;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: shape.cooperative = value.cooperative != 0; break;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      if ((value.clusterDim.x | value.clusterDim.y | value.clusterDim.z) > 1) {
        fail(ErrorKind::unsupported, "cuvee does not support clusters of several blocks.");
      }
      break;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
      if (value.deviceUpdatableKernelNode.deviceUpdatable != 0) {
        fail(ErrorKind::unsupported, "cuvee does not support graph nodes that kernels update.");
      }
      break;
    default: hints.set(id, value);
  }
}

void cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                    unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream, void** parameters,
                    void** extra) {
  launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared}, stream,
         parameters_from(parameters, extra));
}

void cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                               unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream,
                               void** parameters) {
  launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared, true}, stream, {parameters});
}

void cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS* list, unsigned count, unsigned flags) {
  constexpr unsigned kNotBefore = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC;
  constexpr unsigned kNotAfter = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC;
  require(count != 0 && (flags & ~(kNotBefore | kNotAfter)) == 0);
  // All are checked first, since one kernel that ran alone might wait for ever for the others.
  std::vector<std::shared_ptr<Stream>> streams;
  for (const CUDA_LAUNCH_PARAMS& one : array(list, count)) {
    const auto stream = Stream::get(one.hStream);
    capture::forbid(*stream);
    for (const auto& other : streams) require(&other->context().device() != &stream->context().device());
    require(cooperative_shape(one) == cooperative_shape(*list));
    function_from(one.function, &stream->context())->check(cooperative_shape(one), {one.kernelParams});
    streams.push_back(stream);
  }
  if ((flags & kNotBefore) == 0) join(streams);
  for (std::size_t i = 0; i < count; ++i) {
    Stream& stream = *streams[i];
    const auto function = function_from(list[i].function, &stream.context());
    const Parameters parameters{list[i].kernelParams};
    const LaunchShape shape = cooperative_shape(*list);
    stream.launch(*function, function->code_for(shape, parameters), shape, parameters);
  }
  if ((flags & kNotAfter) == 0) join(streams);
}

void cuLaunchKernelEx(const CUlaunchConfig* configuration, CUfunction function, void** parameters, void** extra) {
  const CUlaunchConfig& c = deref(configuration);
  LaunchShape shape{{c.gridDimX, c.gridDimY, c.gridDimZ}, {c.blockDimX, c.blockDimY, c.blockDimZ}, c.sharedMemBytes};
  const std::span attributes = array(c.attrs, c.numAttrs);
  // Keeping a hint allocates, and only a graph's node keeps them.
  const bool keeps_hints = !attributes.empty() && capture::includes(*stream_from(c.hStream));
  LaunchHints hints;
  for (const CUlaunchAttribute& attribute : attributes) {
    if (event_of(attribute) != nullptr || (!keeps_hints && LaunchHints::is_hint(attribute.id))) continue;
    apply_attribute(attribute.id, attribute.value, shape, hints);
  }
  launch(function, shape, c.hStream, parameters_from(parameters, extra), &hints);
  for (const CUlaunchAttribute& attribute : attributes) {
    if (CUevent event = event_of(attribute)) api::cuEventRecord(event, c.hStream);
  }
}

void cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  require(function != nullptr);
  const auto stream = stream_from(handle);
  if (capture::includes(*stream)) return capture::add(*stream, HostWork{function, data});
  run(*stream, Work(HostWork{function, data}));
}

}  // namespace cuvee::api
