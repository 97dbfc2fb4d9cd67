// Arrays, and the life of texture and surface objects. ../textures.cu has the kernels that use them.

#include "harness.h"

namespace {

CUarray new_array(std::size_t width, std::size_t height = 0) {
  const CUDA_ARRAY_DESCRIPTOR shape{width, height, CU_AD_FORMAT_UNSIGNED_INT8, 4};
  CUarray array = nullptr;
  REQUIRE_OK(cuArrayCreate(&array, &shape));
  return array;
}

CUDA_RESOURCE_DESC resource_of(CUarray array) {
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = array;
  return resource;
}

}  // namespace

TEST("images", "an array keeps its shape, and an impossible shape is refused") {
  CUarray array = new_array(5, 3);
  CUDA_ARRAY_DESCRIPTOR flat;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  CHECK_OK(cuArrayGetDescriptor(&flat, array));
  CHECK_OK(cuArray3DGetDescriptor(&shape, array));
  CHECK(flat.Width == 5 && flat.Height == 3 && flat.NumChannels == 4 && shape.Depth == 0 &&
        shape.Format == flat.Format);
  CHECK_OK(cuArrayDestroy(array));
  CHECK_STATUS(cuArrayDestroy(array), CUDA_ERROR_INVALID_HANDLE);

  for (const CUDA_ARRAY3D_DESCRIPTOR& wrong :
       {CUDA_ARRAY3D_DESCRIPTOR{0, 1, 0, CU_AD_FORMAT_FLOAT, 1, 0},
        CUDA_ARRAY3D_DESCRIPTOR{4, 4, 0, CU_AD_FORMAT_FLOAT, 3, 0},
        CUDA_ARRAY3D_DESCRIPTOR{4, 0, 4, CU_AD_FORMAT_FLOAT, 1, 0},
        CUDA_ARRAY3D_DESCRIPTOR{4, 4, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP}}) {
    CHECK_STATUS(cuArray3DCreate(&array, &wrong), CUDA_ERROR_INVALID_VALUE);
  }
}

TEST("images", "bytes pass through arrays in every direction, and not past their end") {
  const Bytes bytes = random_bytes(40);
  CUarray first = new_array(16), second = new_array(16);
  const CUdeviceptr memory = allocate(40);
  Bytes back(40);
  CHECK_OK(cuMemcpyHtoA(first, 8, bytes.data(), 20));
  CHECK_OK(cuMemcpyHtoAAsync(first, 28, &bytes[20], 20, nullptr));
  CHECK_OK(cuMemcpyAtoA(second, 24, first, 8, 40));
  CHECK_OK(cuMemcpyAtoD(memory, second, 24, 40));
  CHECK_OK(cuMemcpyDtoA(first, 0, memory, 40));
  CHECK_OK(cuMemcpyAtoHAsync(back.data(), first, 0, 20, nullptr));
  CHECK_OK(cuMemcpyAtoH(&back[20], first, 20, 20));
  CHECK(back == bytes);
  CHECK_STATUS(cuMemcpyHtoA(first, 28, bytes.data(), 40), CUDA_ERROR_INVALID_VALUE);
}

TEST("images", "a batched copy counts in texels") {
  const Bytes bytes = random_bytes(2 * 3 * 4);
  CUarray array = new_array(5, 4);
  CUstream stream = new_stream();
  CUDA_MEMCPY3D_BATCH_OP in{
      .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {device_bytes(bytes), 0, 0, {CU_MEM_LOCATION_TYPE_DEVICE}}}},
      .dst = {CU_MEMCPY_OPERAND_TYPE_ARRAY, {.array = {array, {3, 1, 0}}}},
      .extent = {2, 3, 1},
      .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  CHECK_OK(cuMemcpy3DBatchAsync(1, &in, 0, stream));
  CHECK_OK(cuStreamSynchronize(stream));

  Bytes back(bytes.size());
  CUDA_MEMCPY2D out{.srcXInBytes = 12,
                    .srcY = 1,
                    .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                    .srcArray = array,
                    .dstMemoryType = CU_MEMORYTYPE_HOST,
                    .dstHost = back.data(),
                    .dstPitch = 8,
                    .WidthInBytes = 8,
                    .Height = 3};
  CHECK_OK(cuMemcpy2D(&out));
  CHECK(back == bytes);
  out.srcY = 2;
  CHECK_STATUS(cuMemcpy2D(&out), CUDA_ERROR_INVALID_VALUE);
}

TEST("images", "each level of a mipmap is half the one before, and its layers stay") {
  const CUDA_ARRAY3D_DESCRIPTOR shape{10, 3, 2, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED};
  CUmipmappedArray array = nullptr;
  REQUIRE_OK(cuMipmappedArrayCreate(&array, &shape, 100));
  CUarray level = nullptr;
  CUDA_ARRAY3D_DESCRIPTOR small;
  CHECK_OK(cuMipmappedArrayGetLevel(&level, array, 2));
  CHECK_OK(cuArray3DGetDescriptor(&small, level));
  CHECK(small.Width == 2 && small.Height == 1 && small.Depth == 2);
  CHECK_STATUS(cuMipmappedArrayGetLevel(&level, array, 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuMipmappedArrayDestroy(array));
}

TEST("images", "an object tells what it was made from, until it is destroyed") {
  const CUDA_RESOURCE_DESC resource = resource_of(new_array(8, 8));
  const CUDA_TEXTURE_DESC sampler{.filterMode = CU_TR_FILTER_MODE_LINEAR};
  const CUDA_RESOURCE_VIEW_DESC view{.format = CU_RES_VIEW_FORMAT_SINT_4X8, .width = 8, .height = 8};
  CUtexObject texture = 0;
  REQUIRE_OK(cuTexObjectCreate(&texture, &resource, &sampler, &view));
  CUDA_RESOURCE_DESC got_resource{};
  CUDA_TEXTURE_DESC got_sampler{};
  CUDA_RESOURCE_VIEW_DESC got_view{};
  CHECK_OK(cuTexObjectGetResourceDesc(&got_resource, texture));
  CHECK_OK(cuTexObjectGetTextureDesc(&got_sampler, texture));
  CHECK_OK(cuTexObjectGetResourceViewDesc(&got_view, texture));
  CHECK(got_resource.res.array.hArray == resource.res.array.hArray && got_sampler.filterMode == sampler.filterMode &&
        got_view.format == view.format);
  CHECK_OK(cuTexObjectDestroy(texture));
  CHECK_STATUS(cuTexObjectGetTextureDesc(&got_sampler, texture), CUDA_ERROR_INVALID_VALUE);

  const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array = nullptr;
  REQUIRE_OK(cuArray3DCreate(&array, &shape));
  const CUDA_RESOURCE_DESC writable = resource_of(array);
  CUsurfObject surface = 0;
  REQUIRE_OK(cuSurfObjectCreate(&surface, &writable));
  CHECK_OK(cuSurfObjectGetResourceDesc(&got_resource, surface));
  CHECK(got_resource.res.array.hArray == array);
  CHECK_OK(cuSurfObjectDestroy(surface));
}

TEST("images", "linear memory is as wide as the device says, and only a cube can be seamless") {
  size_t width = 0;
  CHECK_OK(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_FLOAT, 4, 0));
  CHECK(width >= 1 << 27);
  CHECK_STATUS(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_FLOAT, 3, 0), CUDA_ERROR_INVALID_VALUE);
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_LINEAR,
                              {.linear = {allocate(16), CU_AD_FORMAT_FLOAT, 4, 16 * (width + 1)}}};
  CUDA_TEXTURE_DESC sampler{};
  CUtexObject texture = 0;
  CHECK_STATUS(cuTexObjectCreate(&texture, &resource, &sampler, nullptr), CUDA_ERROR_INVALID_VALUE);
  resource = resource_of(new_array(4, 4));
  sampler.flags = CU_TRSF_SEAMLESS_CUBEMAP;
  CHECK_STATUS(cuTexObjectCreate(&texture, &resource, &sampler, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST("images", "kernels read a texture reference as it was at their launch, and write to a surface reference") {
  CUmodule module = nullptr;
  REQUIRE_OK(cuModuleLoadData(&module, R"(.version 7.0
    .target sm_75
    .address_size 64
    .global .texref source;
    .global .surfref target;
    .entry copy(.param .f32 x, .param .u32 offset) {
      .reg .f32 %f<5>; .reg .b32 %r;
      ld.param.f32 %f4, [x]; ld.param.u32 %r, [offset];
      tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [source, {%f4, 0f3F000000}];
      sust.b.1d.b32.trap [target, {%r}], {%f0};
    }
    .entry fetch(.param .u32 index, .param .u32 offset) {
      .reg .f32 %f<4>; .reg .b32 %r<2>;
      ld.param.u32 %r0, [index]; ld.param.u32 %r1, [offset];
      tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [source, {%r0}];
      sust.b.1d.b32.trap [target, {%r1}], {%f1};
    })"));
  CUfunction copy = nullptr, fetch = nullptr;
  CUtexref source = nullptr;
  CUsurfref target = nullptr;
  REQUIRE_OK(cuModuleGetFunction(&copy, module, "copy"));
  REQUIRE_OK(cuModuleGetFunction(&fetch, module, "fetch"));
  REQUIRE_OK(cuModuleGetTexRef(&source, module, "source"));
  REQUIRE_OK(cuModuleGetSurfRef(&target, module, "target"));
  CUtexref wrong = nullptr;
  CHECK_STATUS(cuModuleGetTexRef(&wrong, module, "target"), CUDA_ERROR_NOT_FOUND);

  const float values[] = {10, 20, 30, 40};
  const CUdeviceptr memory = allocate(512);
  REQUIRE_OK(cuMemcpyHtoD(memory, values, sizeof values));
  const CUDA_ARRAY3D_DESCRIPTOR shape{3, 0, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray results = nullptr, bound = nullptr;
  REQUIRE_OK(cuArray3DCreate(&results, &shape));
  CHECK_OK(cuSurfRefSetArray(target, results, 0));
  CHECK(cuSurfRefGetArray(&bound, target) == CUDA_SUCCESS && bound == results);

  const CUDA_ARRAY_DESCRIPTOR plane{4, 1, CU_AD_FORMAT_FLOAT, 1};
  CHECK_OK(cuTexRefSetAddress2D(source, &plane, memory, 512));
  CHECK_OK(cuParamSetTexRef(copy, CU_PARAM_TR_DEFAULT, source));
  CHECK_OK(launch(copy, {}, nullptr, 1.25F, 0));
  CHECK_OK(cuTexRefSetFilterMode(source, CU_TR_FILTER_MODE_LINEAR));
  CHECK_OK(launch(copy, {}, nullptr, 1.25F, 4));
  CHECK_OK(cuTexRefSetAddress(nullptr, source, memory, sizeof values));
  CHECK_OK(cuTexRefSetFormat(source, CU_AD_FORMAT_FLOAT, 2));
  CHECK_OK(launch(fetch, {}, nullptr, 1, 8));
  std::vector<float> back(3);
  CHECK_OK(cuMemcpyAtoH(back.data(), results, 0, 12));
  CHECK(check::same(back, {20, 17.5F, 40}));
  CUdeviceptr address = 0;
  CHECK(cuTexRefGetAddress(&address, source) == CUDA_SUCCESS && address == memory);
}

TEST("images", "a texture reference keeps each property") {
  CUtexref texture = nullptr;
  REQUIRE_OK(cuTexRefCreate(&texture));
  CUarray array = new_array(4, 4), got_array = nullptr;
  CHECK_STATUS(cuTexRefGetArray(&got_array, texture), CUDA_ERROR_INVALID_VALUE);
  CHECK_OK(cuTexRefSetArray(texture, array, 0));
  CHECK(cuTexRefGetArray(&got_array, texture) == CUDA_SUCCESS && got_array == array);
  CUarray_format format = CU_AD_FORMAT_HALF;
  int number = 0;
  CHECK(cuTexRefGetFormat(&format, &number, texture) == CUDA_SUCCESS && format == CU_AD_FORMAT_UNSIGNED_INT8 &&
        number == 4);

  const CUDA_ARRAY3D_DESCRIPTOR shape{4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  CUmipmappedArray levels = nullptr, got_levels = nullptr;
  REQUIRE_OK(cuMipmappedArrayCreate(&levels, &shape, 2));
  CHECK_OK(cuTexRefSetMipmappedArray(texture, levels, CU_TRSA_OVERRIDE_FORMAT));
  CHECK(cuTexRefGetMipmappedArray(&got_levels, texture) == CUDA_SUCCESS && got_levels == levels);

  float colour[4] = {1, 2, 3, 4}, got[4] = {};
  CUaddress_mode mode{};
  CUfilter_mode filter{};
  unsigned flags = 0;
  CHECK_OK(cuTexRefSetAddressMode(texture, 1, CU_TR_ADDRESS_MODE_MIRROR));
  CHECK_OK(cuTexRefSetMipmapFilterMode(texture, CU_TR_FILTER_MODE_LINEAR));
  CHECK_OK(cuTexRefSetMipmapLevelBias(texture, 0.5F));
  CHECK_OK(cuTexRefSetMipmapLevelClamp(texture, 0.25F, 1));
  CHECK_OK(cuTexRefSetMaxAnisotropy(texture, 4));
  CHECK_OK(cuTexRefSetBorderColor(texture, colour));
  CHECK_OK(cuTexRefSetFlags(texture, CU_TRSF_NORMALIZED_COORDINATES));
  CHECK(cuTexRefGetAddressMode(&mode, texture, 1) == CUDA_SUCCESS && mode == CU_TR_ADDRESS_MODE_MIRROR);
  CHECK(cuTexRefGetFilterMode(&filter, texture) == CUDA_SUCCESS && filter == CU_TR_FILTER_MODE_POINT);
  CHECK(cuTexRefGetMipmapFilterMode(&filter, texture) == CUDA_SUCCESS && filter == CU_TR_FILTER_MODE_LINEAR);
  CHECK(cuTexRefGetMipmapLevelBias(got, texture) == CUDA_SUCCESS && got[0] == 0.5F);
  CHECK(cuTexRefGetMipmapLevelClamp(&got[0], &got[1], texture) == CUDA_SUCCESS && got[0] == 0.25F && got[1] == 1);
  CHECK(cuTexRefGetMaxAnisotropy(&number, texture) == CUDA_SUCCESS && number == 4);
  CHECK(cuTexRefGetBorderColor(got, texture) == CUDA_SUCCESS && got[0] == 1 && got[3] == 4);
  CHECK(cuTexRefGetFlags(&flags, texture) == CUDA_SUCCESS && flags == CU_TRSF_NORMALIZED_COORDINATES);
  CHECK_OK(cuTexRefDestroy(texture));
}
