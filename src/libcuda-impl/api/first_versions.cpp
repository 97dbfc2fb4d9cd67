// The versions from before CUDA 3.2 whose sizes have 32 bits. Programs that look up a name without "_v2" get these.
// Those that also have device addresses of 32 bits cannot work: no GPU memory lies that low.

#include <limits>

#include "libcuda-impl/api/arguments.h"

namespace cuvee::api {
namespace {

unsigned saturated(std::size_t size) { return std::min<std::size_t>(size, std::numeric_limits<unsigned>::max()); }

}  // namespace

void cuDeviceTotalMem(unsigned* bytes, CUdevice device) { out(bytes) = saturated(device_at(device).gpu().memory_size); }

void cuMemGetInfo(unsigned* free, unsigned* total) {
  std::size_t wide_free = 0, wide_total = 0;
  api::cuMemGetInfo_v2(&wide_free, &wide_total);
  store_if_wanted(free, saturated(wide_free));
  store_if_wanted(total, saturated(wide_total));
}

void cuMemAllocHost(void** memory, unsigned size) { api::cuMemAllocHost_v2(memory, size); }

void cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR_v1* shape) {
  const auto& [width, height, depth, format, channels, flags] = deref(shape);
  const CUDA_ARRAY3D_DESCRIPTOR wide{width, height, depth, format, channels, flags};
  api::cuArray3DCreate_v2(array, &wide);
}

void cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR_v1* shape) {
  const CUDA_ARRAY_DESCRIPTOR wide{deref(shape).Width, shape->Height, shape->Format, shape->NumChannels};
  api::cuArrayCreate_v2(array, &wide);
}

void cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR_v1* shape, CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR wide;
  api::cuArray3DGetDescriptor_v2(&wide, array);
  out(shape) = {saturated(wide.Width), saturated(wide.Height), saturated(wide.Depth),
                wide.Format,           wide.NumChannels,       wide.Flags};
}

void cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR_v1* shape, CUarray array) {
  CUDA_ARRAY_DESCRIPTOR wide;
  api::cuArrayGetDescriptor_v2(&wide, array);
  out(shape) = {saturated(wide.Width), saturated(wide.Height), wide.Format, wide.NumChannels};
}

void cuMemcpyHtoA(CUarray to, unsigned offset, const void* from, unsigned size) {
  api::cuMemcpyHtoA_v2(to, offset, from, size);
}

void cuMemcpyHtoAAsync(CUarray to, unsigned offset, const void* from, unsigned size, CUstream stream) {
  api::cuMemcpyHtoAAsync_v2(to, offset, from, size, stream);
}

void cuMemcpyAtoH(void* to, CUarray from, unsigned offset, unsigned size) {
  api::cuMemcpyAtoH_v2(to, from, offset, size);
}

void cuMemcpyAtoHAsync(void* to, CUarray from, unsigned offset, unsigned size, CUstream stream) {
  api::cuMemcpyAtoHAsync_v2(to, from, offset, size, stream);
}

void cuMemcpyAtoA(CUarray to, unsigned to_offset, CUarray from, unsigned from_offset, unsigned size) {
  api::cuMemcpyAtoA_v2(to, to_offset, from, from_offset, size);
}

}  // namespace cuvee::api
