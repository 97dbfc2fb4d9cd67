#include "libcuda-impl/api/transfers.h"

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/array.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/thread_state.h"

namespace cuvee::api {
namespace {

Region on_device(CUdeviceptr address, std::size_t pitch = 0) { return {address, pitch, 0, true}; }
Region on_host(const void* pointer) { return {address_of(pointer)}; }
Region anywhere(CUdeviceptr address) { return {address}; }
Region in_array(CUarray array, std::size_t offset, std::size_t size) { return Array::get(array)->range(offset, size); }

// One side of a CUDA_MEMCPY3D.
struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  std::size_t x, y, z, pitch, rows;

  Region region(const Extent& extent) const {
    if (type == CU_MEMORYTYPE_ARRAY) return Array::get(array)->box(x, y, z, extent);
    require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
    // A pitch or a slice's height matters only if there is a second row or slice.
    require((extent.height == 1 && extent.depth == 1) || pitch >= x + extent.width);
    require(extent.depth == 1 || rows >= y + extent.height);
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? address_of(host) : device;
    require(base != 0);
    return {base + x + (y + z * rows) * pitch, pitch, pitch * rows, type == CU_MEMORYTYPE_DEVICE};
  }
};

template <class Description>
Copy copy_from_3d(const Description& c) {
  const Extent extent{c.WidthInBytes, c.Height, c.Depth};
  if (extent.empty()) return {};
  const Side to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes,
                c.dstY,          c.dstZ,    c.dstPitch,  c.dstHeight};
  const Side from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes,
                  c.srcY,          c.srcZ,    c.srcPitch,  c.srcHeight};
  return {to.region(extent), from.region(extent), extent};
}

Copy copy_from_2d(const CUDA_MEMCPY2D& c) {
  const Extent extent{c.WidthInBytes, c.Height};
  if (extent.empty()) return {};
  const Side to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstXInBytes, c.dstY, 0, c.dstPitch, 0};
  const Side from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcXInBytes, c.srcY, 0, c.srcPitch, 0};
  return {to.region(extent), from.region(extent), extent};
}

// An address alone says where memory is, so the contexts are only checked.
Copy peer_copy(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, std::size_t size) {
  Context::get(to_context);
  Context::get(from_context);
  return {on_device(to), on_device(from), {size}};
}

template <class Element>
Fill fill(CUdeviceptr address, Element value, std::size_t width, std::size_t height = 1, std::size_t pitch = 0) {
  require(width <= SIZE_MAX / sizeof(Element));
  return {on_device(address, pitch), {width * sizeof(Element), height}, value, sizeof(Element)};
}

CUmemorytype type_at(CUdeviceptr address) {
  const AllocationPtr allocation = address_space().find(address);
  return allocation ? memory_type(*allocation) : CU_MEMORYTYPE_HOST;
}

Work work_for(const Copy& copy) {
  const auto& [to, from, extent] = copy;
  const auto rows = [&](const Region& region) {
    return extent.depth > 1 ? region.slice_pitch / region.pitch : extent.height;
  };
  CUDA_MEMCPY3D d{.srcMemoryType = type_at(from.address),
                  .dstMemoryType = type_at(to.address),
                  .WidthInBytes = extent.width,
                  .Height = extent.height,
                  .Depth = extent.depth};

  d.dstHost = reinterpret_cast<void*>(d.dstDevice = to.address);
  d.dstPitch = std::max(to.pitch, extent.width);
  d.dstHeight = rows(to);

  d.srcHost = reinterpret_cast<void*>(d.srcDevice = from.address);
  d.srcPitch = std::max(from.pitch, extent.width);
  d.srcHeight = rows(from);
  return CopyWork{copy, d};
}

Work work_for(const Fill& fill) { return FillWork{fill}; }

template <class Transfer>
void run_now(const Transfer& transfer) {
  const auto stream = default_stream();
  capture::forbid(*stream);
  run(*stream, transfer, Blocking::yes);
}

// A copy between contexts comes after the work of both, and before what either does next.
void run_between(const Copy& copy, CUcontext to, CUcontext from) {
  bool crosses = false;
  for (CUcontext side : {to, from}) {
    if (side == nullptr || side == current_handle()) continue;
    Context::get(side)->synchronize();
    crosses = true;
  }
  run_now(copy);
  if (crosses) default_stream()->synchronize();
}

template <class Transfer>
void run_async(const Transfer& transfer, CUstream handle) {
  const auto stream = stream_from(handle);
  if (!capture::includes(*stream)) return run(*stream, transfer, Blocking::for_pageable);
  check(transfer);
  if (!transfer.extent.empty()) capture::add(*stream, work_for(transfer));
}

// A batched copy counts in its arrays' texels, or in bytes if it has no array.
std::size_t element_size(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  std::size_t size = 0;
  for (const CUmemcpy3DOperand* operand : {&copy.dst, &copy.src}) {
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_ARRAY) continue;
    const std::size_t own = Array::get(operand->op.array.array)->format().size();
    require(size == 0 || size == own);
    size = own;
  }
  return std::max<std::size_t>(size, 1);
}

Region region_of(const CUmemcpy3DOperand& operand, const Extent& extent, std::size_t element) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const CUoffset3D& offset = operand.op.array.offset;
    return Array::get(operand.op.array.array)->box(offset.x * element, offset.y, offset.z, extent);
  }
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  const auto& [address, row_length, layer_height, hint] = operand.op.ptr;
  const std::size_t pitch = row_length != 0 ? row_length * element : extent.width;
  return {address, pitch, pitch * (layer_height != 0 ? layer_height : extent.height)};
}

struct BatchedCopy {
  Copy copy;
  CUmemcpySrcAccessOrder order;
};

// All are checked before any runs. `failed` is for the index of the one that is refused.
void run_batch(std::size_t count, const std::function<BatchedCopy(std::size_t)>& copy_at, size_t* failed,
               CUstream handle) {
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
  std::vector<BatchedCopy> batch;
  for (std::size_t i = 0; i < count; ++i) {
    store_if_wanted(failed, i);
    const auto& [copy, order] = batch.emplace_back(copy_at(i));
    require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
    check(copy);
  }
  store_if_wanted(failed, SIZE_MAX);
  bool must_wait = false;
  for (const auto& [copy, order] : batch) {
    run(*stream, copy, order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM ? Blocking::never : Blocking::for_pageable);
    must_wait |= order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL && address_space().find(copy.from.address);
  }
  if (must_wait) stream->synchronize();
}

}  // namespace

Copy copy_from(const CUDA_MEMCPY3D& description) { return copy_from_3d(description); }

void cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) { run_now(Copy{anywhere(to), anywhere(from), {size}}); }

void cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  run_async(Copy{anywhere(to), anywhere(from), {size}}, stream);
}

void cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
  run_now(Copy{on_device(to), on_host(from), {size}});
}

void cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  run_async(Copy{on_device(to), on_host(from), {size}}, stream);
}

void cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) { run_now(Copy{on_host(to), on_device(from), {size}}); }

void cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  run_async(Copy{on_host(to), on_device(from), {size}}, stream);
}

void cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  run_now(Copy{on_device(to), on_device(from), {size}});
}

void cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  run_async(Copy{on_device(to), on_device(from), {size}}, stream);
}

void cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size) {
  run_between(peer_copy(to, to_context, from, from_context, size), to_context, from_context);
}

void cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                       CUstream stream) {
  run_async(peer_copy(to, to_context, from, from_context, size), stream);
}

void cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t size) {
  run_now(Copy{in_array(to, offset, size), on_host(from), {size}});
}

void cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void* from, size_t size, CUstream stream) {
  run_async(Copy{in_array(to, offset, size), on_host(from), {size}}, stream);
}

void cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t size) {
  run_now(Copy{on_host(to), in_array(from, offset, size), {size}});
}

void cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  run_async(Copy{on_host(to), in_array(from, offset, size), {size}}, stream);
}

void cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  run_now(Copy{in_array(to, offset, size), on_device(from), {size}});
}

void cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  run_now(Copy{on_device(to), in_array(from, offset, size), {size}});
}

void cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  run_now(Copy{in_array(to, to_offset, size), in_array(from, from_offset, size), {size}});
}

void cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { run_now(copy_from_2d(deref(copy))); }

void cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) { run_async(copy_from_2d(deref(copy)), stream); }

void cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) { run_now(copy_from_2d(deref(copy))); }

void cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { run_now(copy_from_3d(deref(copy))); }

void cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) { run_async(copy_from_3d(deref(copy)), stream); }

void cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
  const Copy box = copy_from_3d(deref(copy));
  run_between(box, copy->dstContext, copy->srcContext);
}

void cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  run_async(copy_from_3d(deref(copy)), stream);
}

void cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count, CUmemcpyAttributes* attributes,
                        size_t* starts, size_t attribute_count, size_t* failed, CUstream stream) {
  store_if_wanted(failed, SIZE_MAX);
  require(to != nullptr && from != nullptr && sizes != nullptr && attributes != nullptr);
  const auto copy_at = [&](std::size_t i) {
    return BatchedCopy{{anywhere(to[i]), anywhere(from[i]), {sizes[i]}},
                       attributes[run_holding(i, array(starts, attribute_count))].srcAccessOrder};
  };
  run_batch(count, copy_at, failed, stream);
}

void cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                           CUmemcpyAttributes* attributes, size_t* starts, size_t attribute_count, CUstream stream) {
  api::cuMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count, nullptr, stream);
}

void cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies, size_t* failed, unsigned long long flags,
                          CUstream stream) {
  store_if_wanted(failed, SIZE_MAX);
  require(copies != nullptr && flags == 0);
  const auto copy_at = [&](std::size_t i) {
    const std::size_t element = element_size(copies[i]);
    const Extent extent{copies[i].extent.width * element, copies[i].extent.height, copies[i].extent.depth};
    return BatchedCopy{{region_of(copies[i].dst, extent, element), region_of(copies[i].src, extent, element), extent},
                       copies[i].srcAccessOrder};
  };
  run_batch(count, copy_at, failed, stream);
}

void cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies, unsigned long long flags, CUstream stream) {
  api::cuMemcpy3DBatchAsync(count, copies, nullptr, flags, stream);
}

void cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) { run_now(fill(to, value, count)); }

void cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  run_async(fill(to, value, count), stream);
}

void cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) { run_now(fill(to, value, count)); }

void cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  run_async(fill(to, value, count), stream);
}

void cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) { run_now(fill(to, value, count)); }

void cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  run_async(fill(to, value, count), stream);
}

void cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height) {
  run_now(fill(to, value, width, height, pitch));
}

void cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height,
                       CUstream stream) {
  run_async(fill(to, value, width, height, pitch), stream);
}

void cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height) {
  run_now(fill(to, value, width, height, pitch));
}

void cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height,
                        CUstream stream) {
  run_async(fill(to, value, width, height, pitch), stream);
}

void cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height) {
  run_now(fill(to, value, width, height, pitch));
}

void cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height, CUstream stream) {
  run_async(fill(to, value, width, height, pitch), stream);
}

}  // namespace cuvee::api
