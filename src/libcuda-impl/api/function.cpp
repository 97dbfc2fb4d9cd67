#include "libcuda-impl/core/function.h"

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/occupancy.h"

namespace cuvee::api {
namespace {

// What is asked about a kernel is the same in all contexts of a device, so any one will do.
std::shared_ptr<Function> function_on(CUkernel kernel, CUdevice ordinal) {
  const Device& device = device_at(ordinal);
  const auto current = Context::find(current_handle());
  return Kernel::get(kernel)->function_in(current && &current->device() == &device ? *current : *device.primary());
}

void store_parameter(const Kernel& kernel, std::size_t index, size_t* offset, size_t* size) {
  require(index < kernel.description().parameters.size());
  out(offset) = kernel.description().parameters[index].offset;
  store_if_wanted(size, kernel.description().parameters[index].size);
}

void check_cache_config(CUfunc_cache config) {
  require(config >= CU_FUNC_CACHE_PREFER_NONE && config <= CU_FUNC_CACHE_PREFER_EQUAL);
}

void check_occupancy_flags(unsigned flags) { require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE); }

}  // namespace

void cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  out(value) = function_from(function)->attribute(attribute);
}

void cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  const auto function = function_from(handle);
  function->set_attribute(attribute, value, function->settings());
}

// These preferences mean nothing where LDS and L1 cache are separate, and LDS banks have one size.
void cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
  function_from(function);
  check_cache_config(config);
}

void cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device) {
  function_on(kernel, device);
  check_cache_config(config);
}

void cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config) {
  function_from(function);
  api::cuCtxSetSharedMemConfig(config);
}

void cuFuncGetModule(CUmodule* module, CUfunction function) {
  out(module) = function_from(function)->module().handle();
}

void cuFuncGetName(const char** name, CUfunction function) {
  out(name) = function_from(function)->kernel().description().name.c_str();
}

void cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  store_parameter(function_from(function)->kernel(), index, offset, size);
}

void cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction function) {
  out(state) =
      function_from(function)->loaded() ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
}

void cuFuncLoad(CUfunction function) { function_from(function)->load(); }

void cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  out(function) = Kernel::get(kernel)->function_in(*current_context())->handle();
}

void cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) { out(library) = Kernel::get(kernel)->library().handle(); }

void cuKernelGetName(const char** name, CUkernel kernel) {
  out(name) = Kernel::get(kernel)->description().name.c_str();
}

void cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  store_parameter(*Kernel::get(kernel), index, offset, size);
}

void cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  out(value) = function_on(kernel, device)->attribute(attribute);
}

void cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  const auto function = function_on(kernel, device);
  function->set_attribute(attribute, value, function->kernel().settings(device_at(device)));
}

void cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function, int block_size,
                                                          size_t dynamic_shared, unsigned flags) {
  check_occupancy_flags(flags);
  require(block_size > 0);
  out(blocks) = resident_blocks(*function_from(function), block_size, dynamic_shared);
}

void cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int block_size,
                                                 size_t dynamic_shared) {
  api::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, block_size, dynamic_shared, 0);
}

void cuOccupancyMaxPotentialBlockSizeWithFlags(int* min_grid_size, int* block_size, CUfunction handle,
                                               CUoccupancyB2DSize shared_for_block, size_t dynamic_shared, int limit,
                                               unsigned flags) {
  check_occupancy_flags(flags);
  require(limit >= 0);
  const auto function = function_from(handle);
  std::function<std::size_t(std::uint32_t)> shared_for;
  if (shared_for_block != nullptr) {
    shared_for = shared_for_block;
  } else if (dynamic_shared != 0) {
    shared_for = [=](std::uint32_t) { return dynamic_shared; };
  }
  const BlockChoice best = best_block_size(*function, limit, shared_for);
  out(block_size) = best.threads;
  out(min_grid_size) = best.blocks * function->module().context().device().multiprocessor().count;
}

void cuOccupancyMaxPotentialBlockSize(int* min_grid_size, int* block_size, CUfunction function,
                                      CUoccupancyB2DSize shared_for_block, size_t dynamic_shared, int limit) {
  api::cuOccupancyMaxPotentialBlockSizeWithFlags(min_grid_size, block_size, function, shared_for_block, dynamic_shared,
                                                 limit, 0);
}

// A cluster has one block.
void cuOccupancyMaxPotentialClusterSize(int* size, CUfunction function, const CUlaunchConfig* configuration) {
  function_from(function, &stream_from(deref(configuration).hStream)->context());
  out(size) = 1;
}

void cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle, const CUlaunchConfig* configuration) {
  const CUlaunchConfig& c = deref(configuration);
  const auto function = function_from(handle, &stream_from(c.hStream)->context());
  const std::span attributes = array(c.attrs, c.numAttrs);
  const auto size = std::ranges::find(attributes, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &CUlaunchAttribute::id);
  require(size != attributes.end(), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  const auto [x, y, z] = size->value.clusterDim;
  require(x == 1 && y == 1 && z == 1, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  require(c.blockDimX - 1 < kMaxBlock[0] && c.blockDimY - 1 < kMaxBlock[1] && c.blockDimZ - 1 < kMaxBlock[2]);
  out(clusters) = resident_blocks(*function, c.blockDimX * c.blockDimY * c.blockDimZ, c.sharedMemBytes) *
                  function->module().context().device().multiprocessor().count;
}

void cuOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, CUfunction function, int blocks, int block_size) {
  require(blocks > 0 && block_size > 0);
  out(bytes) = available_dynamic_shared(*function_from(function), blocks, block_size);
}

}  // namespace cuvee::api
