// Planes, and arrays whose memory the program supplies.

#include "harness.h"

namespace {

CUmemGenericAllocationHandle new_tile_pool(size_t at_least, unsigned short usage = CU_MEM_CREATE_USAGE_TILE_POOL) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                       .allocFlags = {.usage = usage}};
  size_t granule = 0;
  CUmemGenericAllocationHandle pool = 0;
  REQUIRE_OK(cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  REQUIRE_OK(cuMemCreate(&pool, (at_least / granule + 1) * granule, &properties, 0));
  return pool;
}

// A pool of zero unmaps it.
template <class Array>
CUresult map(Array array, CUmemGenericAllocationHandle pool, size_t offset = 0) {
  CUarrayMapInfo info{.memOperationType = pool != 0 ? CU_MEM_OPERATION_TYPE_MAP : CU_MEM_OPERATION_TYPE_UNMAP,
                      .memHandleType = CU_MEM_HANDLE_TYPE_GENERIC,
                      .memHandle = {pool},
                      .offset = offset,
                      .deviceBitMask = 1};
  if constexpr (std::is_same_v<Array, CUarray>) {
    info.resourceType = CU_RESOURCE_TYPE_ARRAY, info.resource.array = array;
  } else {
    info.resourceType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, info.resource.mipmap = array;
  }
  return cuMemMapArrayAsync(&info, 1, nullptr);
}

void write_rows(CUarray array, size_t width, const Bytes& bytes) {
  const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = bytes.data(),
                           .srcPitch = width,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = array,
                           .WidthInBytes = width,
                           .Height = bytes.size() / width};
  CHECK_OK(cuMemcpy2D(&copy));
}

Bytes read_rows(CUarray array, size_t width, size_t height) {
  Bytes bytes(width * height);
  const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                           .srcArray = array,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = bytes.data(),
                           .dstPitch = width,
                           .WidthInBytes = width,
                           .Height = height};
  CHECK_OK(cuMemcpy2D(&copy));
  return bytes;
}

constexpr CUDA_ARRAY3D_DESCRIPTOR kDeferred{16, 8, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};

}  // namespace

TEST("array-memory", "a deferred array shows the part of a tile pool that it is mapped to, also to an older texture") {
  CHECK(device_attribute(CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED) == 1 ||
        device_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 1);
  CUarray first = nullptr, second = nullptr;
  REQUIRE_OK(cuArray3DCreate(&first, &kDeferred));
  REQUIRE_OK(cuArray3DCreate(&second, &kDeferred));
  CUDA_ARRAY_MEMORY_REQUIREMENTS needs{};
  REQUIRE_OK(cuArrayGetMemoryRequirements(&needs, first, 0));
  CHECK(needs.size >= 16 * 8 && std::has_single_bit(needs.alignment));
  const size_t step = (needs.size + needs.alignment - 1) / needs.alignment * needs.alignment;
  const CUmemGenericAllocationHandle pool = new_tile_pool(2 * step);
  const Bytes low = random_bytes(16 * 8), high = random_bytes(16 * 8);
  CHECK_OK(map(first, pool));
  CHECK_OK(map(second, pool, step));
  write_rows(first, 16, low);
  write_rows(second, 16, high);
  CHECK(read_rows(first, 16, 8) == low);

  CUmodule module = nullptr;
  CUfunction fetch = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, R"(.version 7.0
    .target sm_75
    .address_size 64
    .entry fetch(.param .u64 texture, .param .u64 to) {
      .reg .b32 %r<4>; .reg .b64 %rd<2>;
      ld.param.u64 %rd0, [texture]; ld.param.u64 %rd1, [to];
      tex.2d.v4.u32.f32 {%r0, %r1, %r2, %r3}, [%rd0, {0f40200000, 0f3FC00000}];
      st.u32 [%rd1], %r0;
    })"));
  REQUIRE_OK(cuModuleGetFunction(&fetch, module, "fetch"));
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {first}}};
  const CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject texture = 0;
  REQUIRE_OK(cuTexObjectCreate(&texture, &resource, &sampler, nullptr));
  const CUdeviceptr texels = allocate(8);
  CHECK_OK(launch(fetch, {}, nullptr, texture, texels));
  CHECK_OK(map(first, 0));
  CHECK_OK(map(first, pool, step));
  CHECK_OK(launch(fetch, {}, nullptr, texture, texels + 4));
  CHECK(read_int(texels) == low[16 + 2] && read_int(texels + 4) == high[16 + 2]);
  CHECK(read_rows(first, 16, 8) == high);

  CHECK_STATUS(map(second, pool, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(map(second, pool, size_t{1} << 30), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(map(second, new_tile_pool(step, 0)), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuTexObjectDestroy(texture));
  CHECK_OK(cuArrayDestroy(first));
  CHECK_OK(cuArrayDestroy(second));
  CHECK_OK(cuMemRelease(pool));
}

TEST("array-memory", "a deferred mipmapped array is mapped as a whole") {
  CUmipmappedArray whole = nullptr;
  CUarray levels[2] = {};
  CUDA_ARRAY_MEMORY_REQUIREMENTS needs{};
  REQUIRE_OK(cuMipmappedArrayCreate(&whole, &kDeferred, 2));
  REQUIRE_OK(cuMipmappedArrayGetMemoryRequirements(&needs, whole, 0));
  const CUmemGenericAllocationHandle pool = new_tile_pool(needs.size);
  CHECK_OK(map(whole, pool));
  for (unsigned i = 0; i < 2; ++i) REQUIRE_OK(cuMipmappedArrayGetLevel(&levels[i], whole, i));
  CHECK_STATUS(map(levels[0], pool), CUDA_ERROR_INVALID_VALUE);
  const Bytes large = random_bytes(16 * 8), small = random_bytes(8 * 4);
  write_rows(levels[0], 16, large);
  write_rows(levels[1], 8, small);
  CHECK(read_rows(levels[0], 16, 8) == large && read_rows(levels[1], 8, 4) == small);
  CUDA_ARRAY_SPARSE_PROPERTIES sparse{};
  CHECK_STATUS(cuMipmappedArrayGetSparseProperties(&sparse, whole), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMipmappedArrayDestroy(whole));
  CHECK_OK(cuMemRelease(pool));
}

TEST("array-memory", "a plain array has no planes, no tiles and no needs") {
  const CUDA_ARRAY_DESCRIPTOR shape{16, 8, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUarray array = nullptr, plane = nullptr;
  CUDA_ARRAY_MEMORY_REQUIREMENTS needs{};
  CUDA_ARRAY_SPARSE_PROPERTIES sparse{};
  REQUIRE_OK(cuArrayCreate(&array, &shape));
  CHECK_STATUS(cuArrayGetPlane(&plane, array, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuArrayGetSparseProperties(&sparse, array), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(cuArrayGetMemoryRequirements(&needs, array, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_STATUS(map(array, 0), CUDA_ERROR_INVALID_VALUE);
}

TEST("array-memory", "an NV12 array has a plane of luma, and one of chroma pairs at half the size") {
  const CUDA_ARRAY3D_DESCRIPTOR shape{16, 8, 0, CU_AD_FORMAT_NV12, 3, 0};
  CUarray whole = nullptr, planes[3] = {};
  REQUIRE_OK(cuArray3DCreate(&whole, &shape));
  for (unsigned i = 0; i < 2; ++i) {
    CUDA_ARRAY_DESCRIPTOR found;
    REQUIRE_OK(cuArrayGetPlane(&planes[i], whole, i));
    CHECK_OK(cuArrayGetDescriptor(&found, planes[i]));
    CHECK(found.Width == 16U >> i && found.Height == 8U >> i && found.NumChannels == i + 1);
    CHECK(found.Format == CU_AD_FORMAT_UNSIGNED_INT8);
  }
  CHECK_STATUS(cuArrayGetPlane(&planes[2], whole, 2), CUDA_ERROR_INVALID_VALUE);
  const Bytes luma = random_bytes(16 * 8), chroma = random_bytes(16 * 4);
  write_rows(planes[0], 16, luma);
  write_rows(planes[1], 16, chroma);
  CHECK(read_rows(planes[0], 16, 8) == luma && read_rows(planes[1], 16, 4) == chroma);
  CHECK_OK(cuArrayDestroy(whole));
}
