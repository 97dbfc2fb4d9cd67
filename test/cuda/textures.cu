// Textures and surfaces, against the formulas of the programming guide's appendix on texture fetching.

#include <cuda_fp16.h>

#include <algorithm>

#include "check.h"

namespace {

using check::DeviceArray;

// The guide does not say how a weight is rounded to its eight bits. At multiples of 1/256 there is nothing to round.
constexpr double kTolerance = 1e-5;

template <class T>
void fill(cudaArray_t array, const std::vector<T>& texels, cudaExtent size) {
  cudaMemcpy3DParms copy{};
  copy.extent = {size.width, std::max<std::size_t>(size.height, 1), std::max<std::size_t>(size.depth, 1)};
  copy.srcPtr =
      make_cudaPitchedPtr(const_cast<T*>(texels.data()), size.width * sizeof(T), size.width, copy.extent.height);
  copy.dstArray = array;
  copy.kind = cudaMemcpyHostToDevice;
  REQUIRE_OK(cudaMemcpy3D(&copy));
}

template <class T>
cudaResourceDesc array_of(const std::vector<T>& texels, cudaExtent size, unsigned flags = 0,
                          cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  REQUIRE_OK(cudaMalloc3DArray(&resource.res.array.array, &format, size, flags));
  fill(resource.res.array.array, texels, size);
  return resource;
}

cudaTextureObject_t texture_of(const cudaResourceDesc& resource, const cudaTextureDesc& sampler) {
  cudaTextureObject_t texture = 0;
  REQUIRE_OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  return texture;
}

cudaTextureDesc sampler_with(cudaTextureAddressMode mode, bool linear, bool normalized) {
  return {.addressMode = {mode, mode, mode},
          .filterMode = linear ? cudaFilterModeLinear : cudaFilterModePoint,
          .borderColor = {7},
          .normalizedCoords = normalized};
}

enum Lookup {
  k1D,
  k2D,
  k3D,
  kLayered,
  kCube,
  kLevel,
  kGradient,
  kFetch,
  kGather,
  kChannels,
  kChannels2D,
  kGreen,
  kInteger,
  kWidth
};

__global__ void look_up(float* out, cudaTextureObject_t texture, Lookup lookup, const float3* places) {
  const auto [x, y, z] = places[threadIdx.x];
  const auto digits = [](float4 v) { return v.x + 10 * v.y + 100 * v.z + 1000 * v.w; };
  float& result = out[threadIdx.x];
  switch (lookup) {
    case k1D: result = tex1D<float>(texture, x); break;
    case k2D: result = tex2D<float>(texture, x, y); break;
    case k3D: result = tex3D<float>(texture, x, y, z); break;
    case kLayered: result = tex2DLayered<float>(texture, x, y, static_cast<int>(z)); break;
    case kCube: result = texCubemap<float>(texture, x, y, z); break;
    case kLevel: result = tex2DLod<float>(texture, x, y, z); break;
    case kGradient: result = tex2DGrad<float>(texture, x, y, {z, 0}, {0, z}); break;
    case kFetch: result = tex1Dfetch<float>(texture, static_cast<int>(x)); break;
    case kGather: result = digits(tex2Dgather<float4>(texture, x, y, 1)); break;
    case kChannels: result = digits(tex1D<float4>(texture, x)); break;
    case kChannels2D: result = digits(tex2D<float4>(texture, x, y)); break;
    case kGreen: result = tex2D<float2>(texture, x, y).y; break;
    case kInteger: result = static_cast<float>(tex1D<short>(texture, x)); break;
    case kWidth:
      int width;
      asm("txq.width.b32 %0, [%1];" : "=r"(width) : "l"(texture));
      result = static_cast<float>(width);
  }
}

bool gives(cudaTextureObject_t texture, Lookup lookup, const std::vector<float3>& places,
           const std::vector<float>& expected, double tolerance = kTolerance) {
  DeviceArray<float> out(places.size());
  look_up<<<1, places.size()>>>(out, texture, lookup, DeviceArray<float3>(places));
  return check::same(out.read(), expected, tolerance);
}

// The guide's formulas, one axis inside the other.
struct Model {
  const std::vector<float>& texels;
  int size[3];
  cudaTextureDesc sampler;

  double sample(const float* place, int axis, int start) const {
    if (axis < 0) return texels[start];
    const int count = size[axis];
    const auto texel = [&](int index) -> double {
      const cudaTextureAddressMode mode = sampler.addressMode[0];
      if (mode == cudaAddressModeBorder && (index < 0 || index >= count)) return sampler.borderColor[0];
      index = mode == cudaAddressModeWrap ? (index + count) % count : std::clamp(index, 0, count - 1);
      return sample(place, axis - 1, start * count + index);
    };
    double x = place[axis];
    const double whole = std::floor(x);
    if (sampler.addressMode[0] == cudaAddressModeWrap) x -= whole;
    if (sampler.addressMode[0] == cudaAddressModeMirror) x = std::fmod(whole, 2) == 0 ? x - whole : 1 - (x - whole);
    if (sampler.normalizedCoords) x *= count;
    if (sampler.filterMode == cudaFilterModePoint) return texel(static_cast<int>(std::floor(x)));
    const int first = static_cast<int>(std::floor(x - 0.5));
    const double weight = x - 0.5 - first;
    return (1 - weight) * texel(first) + weight * texel(first + 1);
  }
};

void every_address_and_filter_mode_follows_the_guide() {
  const cudaExtent shapes[] = {{8, 0, 0}, {8, 4, 0}, {8, 4, 2}};
  const auto texels = check::random_values<float>(64, -1, 1);
  for (int axes = 1; axes <= 3; ++axes) {
    const cudaResourceDesc resource = array_of(texels, shapes[axes - 1]);
    for (const auto mode : {cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder}) {
      for (int variant = 0; variant < 4; ++variant) {
        const bool normalized = variant >= 2;
        if (!normalized && (mode == cudaAddressModeWrap || mode == cudaAddressModeMirror)) continue;
        const Model model{texels, {8, 4, 2}, sampler_with(mode, variant % 2 == 1, normalized)};
        std::vector<float3> places(100);
        std::vector<float> expected;
        for (float3& place : places) {
          float at[3];
          for (int axis = 0; axis < 3; ++axis) {
            const int size = model.size[axis];
            at[axis] = static_cast<float>(lrand48() % (4 * size * 128) * 2 + 1 - 3 * size * 128) / 256.0F /
                       (normalized ? size : 1);
          }
          place = {at[0], at[1], at[2]};
          expected.push_back(static_cast<float>(model.sample(at, axes - 1, 0)));
        }
        const cudaTextureObject_t texture = texture_of(resource, model.sampler);
        CHECK(gives(texture, static_cast<Lookup>(axes - 1), places, expected));
        CHECK_OK(cudaDestroyTextureObject(texture));
      }
    }
    CHECK_OK(cudaFreeArray(resource.res.array.array));
  }
}

void a_weight_has_eight_bits() {
  const auto texture = texture_of(array_of<float>({0, 256}, {2}), sampler_with(cudaAddressModeClamp, true, false));
  CHECK(gives(texture, k1D, {{0.5F + 77.1F / 256}, {0.5F + 3.2F / 256}}, {77, 3}, 0));
  CHECK(gives(texture, kWidth, {{}}, {2}));
}

void texels_are_converted_as_their_format_says() {
  cudaTextureDesc fractions{.readMode = cudaReadModeNormalizedFloat};
  CHECK(gives(texture_of(array_of<uchar4>({{255, 51, 0, 102}}, {1}), fractions), kChannels, {{}}, {1 + 2 + 400}, 1e-3));
  CHECK(gives(texture_of(array_of<short>({-32768, 32767, -16384}, {3}), fractions), k1D, {{0}, {1}, {2}},
              {-1, 1, -16384 / 32767.0F}));
  CHECK(gives(texture_of(array_of<short>({-5, 300}, {2}), {}), kInteger, {{0}, {1}}, {-5, 300}));
  CHECK(gives(texture_of(array_of<__half>({__half(0.25F), __half(-3.5F)}, {2}, 0, cudaCreateChannelDescHalf()), {}),
              k1D, {{0}, {1}}, {0.25F, -3.5F}));
  // 188 of 255 is half of white's light, and alpha is left alone.
  fractions.sRGB = 1;
  CHECK(gives(texture_of(array_of<uchar4>({{188, 0, 0, 51}}, {1}), fractions), kChannels, {{}}, {200.503F}, 0.01));
}

// The blocks hold the two ends, and then the choices 0, 1, 2, 3... for their texels. Values are Direct3D's.
void compressed_blocks_are_decoded() {
  constexpr unsigned kRed = 0xf800, kBlue = 0x001f, kColours = 0xe4e4e4e4;
  const auto channel = [](unsigned first, unsigned second) {
    return uint2{0xc6880000 | second << 8 | first, 0xfac688fa};
  };
  const auto viewed = [](auto block, cudaResourceViewFormat format) {
    // It is the second block of the second row.
    const cudaResourceDesc resource = array_of<decltype(block)>({{}, {}, {}, block}, {2, 2});
    const cudaResourceViewDesc view{format, 8, 8};
    const cudaTextureDesc sampler = sampler_with(cudaAddressModeClamp, false, false);
    cudaTextureObject_t texture = 0;
    REQUIRE_OK(cudaCreateTextureObject(&texture, &resource, &sampler, &view));
    return texture;
  };
  const auto reads = [](cudaTextureObject_t texture, Lookup lookup, const std::vector<float>& expected, double error) {
    std::vector<float3> places(expected.size());
    for (std::size_t index = 0; index < places.size(); ++index) places[index] = {4.5F + index % 4, 4.5F + (index >> 2)};
    return gives(texture, lookup, places, expected, error);
  };
  // Hardware may blend the ends less exactly than the formula does.
  CHECK(reads(viewed(uint2{kBlue << 16 | kRed, kColours}, cudaResViewFormatUnsignedBlockCompressed1), kChannels2D,
              {1001, 1100, 1034, 1067}, 3));
  CHECK(reads(viewed(uint2{kRed << 16 | kBlue, kColours}, cudaResViewFormatUnsignedBlockCompressed1), kChannels2D,
              {1100, 1001, 1050.5, 0}, 3));
  CHECK(reads(viewed(uint4{0xf630, 0xc, kRed << 16 | kBlue, kColours}, cudaResViewFormatUnsignedBlockCompressed2),
              kChannels2D, {100, 201, 467, 1034, 100, 1, 67, 34, 900}, 3));
  const uint2 sevenths = channel(255, 0), fifths = channel(0, 255), with_sign = channel(0x80, 0x7f);
  CHECK(reads(viewed(uint4{fifths.x, fifths.y, 0x07e0, 0}, cudaResViewFormatUnsignedBlockCompressed3), kChannels2D,
              {10, 1010, 210, 410, 610, 810, 10, 1010}, 5));
  CHECK(reads(viewed(sevenths, cudaResViewFormatUnsignedBlockCompressed4), k2D,
              {1, 0, 6 / 7.F, 5 / 7.F, 4 / 7.F, 3 / 7.F, 2 / 7.F, 1 / 7.F, 1, 0, 6 / 7.F}, 0.01));
  CHECK(reads(viewed(with_sign, cudaResViewFormatSignedBlockCompressed4), k2D, {-1, 1, -0.6, -0.2, 0.2, 0.6, -1, 1},
              0.01));
  CHECK(gives(viewed(uint4{0, 0, fifths.x, fifths.y}, cudaResViewFormatUnsignedBlockCompressed5), kGreen,
              {{5.5, 4.5}, {6.5, 4.5}}, {1, 0.2}, 0.01));

  // An array can have such a format itself. A copy's rows are then rows of blocks.
  cudaResourceDesc resource{cudaResourceTypeArray};
  const auto format = cudaCreateChannelDesc<cudaChannelFormatKindUnsignedBlockCompressed4>();
  const uint2 blocks[4] = {{}, {}, {}, fifths};
  REQUIRE_OK(cudaMallocArray(&resource.res.array.array, &format, 8, 8));
  REQUIRE_OK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, blocks, 16, 16, 2, cudaMemcpyHostToDevice));
  CHECK(reads(texture_of(resource, {.readMode = cudaReadModeNormalizedFloat}), k2D, {0, 1, 0.2, 0.4, 0.6}, 0.01));
}

__global__ void store_fractions(cudaSurfaceObject_t to) {
  asm volatile("sust.p.1d.v4.b32.trap [%0, {1}], {%1, %2, %3, %4};" ::"l"(to), "f"(2.0F), "f"(-1.0F), "f"(1 / 3.0F),
               "f"(0.6F));
}

void ten_bit_channels_are_written_and_read() {
  const cudaResourceDesc resource =
      array_of<unsigned>({0x400003ff, 0}, {2}, cudaArraySurfaceLoadStore,
                         cudaCreateChannelDesc<cudaChannelFormatKindUnsignedNormalized1010102>());
  cudaSurfaceObject_t surface = 0;
  REQUIRE_OK(cudaCreateSurfaceObject(&surface, &resource));
  store_fractions<<<1, 1>>>(surface);
  CHECK(gives(texture_of(resource, {}), kChannels, {{0}, {1}}, {1 + 1000 / 3.0F, 701}, 1e-3));
}

void a_seamless_cube_blends_its_faces() {
  std::vector<float> texels(6 * 4);
  for (std::size_t index = 0; index < texels.size(); ++index) texels[index] = static_cast<float>(1 << index / 4);
  cudaTextureDesc sampler = sampler_with(cudaAddressModeClamp, true, true);
  const cudaResourceDesc cube = array_of(texels, {2, 2, 6}, cudaArrayCubemap);
  // The middle of +x, and an eighth of a face from its edges with +y and with -z.
  const std::vector<float3> places = {{4, 0, 0}, {4, 3, 0}, {4, 0, -3}};
  CHECK(gives(texture_of(cube, sampler), kCube, places, {1, 1, 1}));
  sampler.seamlessCubemap = 1;
  CHECK(gives(texture_of(cube, sampler), kCube, places, {1, 0.75 + 0.25 * 4, 0.75 + 0.25 * 32}));
}

void plain_memory_can_be_a_texture() {
  std::vector<float> values(3 * 128);
  for (std::size_t index = 0; index < values.size(); ++index) values[index] = static_cast<float>(index + 1);
  const DeviceArray<float> memory(values);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<float>(), 10 * sizeof(float)};
  CHECK(gives(texture_of(resource, {}), kFetch, {{0}, {9}, {10}, {-1}}, {1, 10, 0, 0}));
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {memory, cudaCreateChannelDesc<float>(), 5, 3, 128 * sizeof(float)};
  CHECK(gives(texture_of(resource, {}), k2D, {{2, 1}, {9, 9}}, {131, 261}));
}

void layers_faces_and_gathers_pick_the_right_texels() {
  std::vector<float> texels(6 * 4);
  for (std::size_t index = 0; index < texels.size(); ++index) texels[index] = static_cast<float>(index);
  const cudaTextureDesc nearest = sampler_with(cudaAddressModeClamp, false, false);
  CHECK(gives(texture_of(array_of(texels, {2, 2, 6}, cudaArrayLayered), nearest), kLayered, {{1, 0, 0}, {0, 1, 4}},
              {1, 18}));
  // On each face, the direction for s = 0.5 and t = -0.5 in the guide's table, which is the first row's second texel.
  CHECK(
      gives(texture_of(array_of(texels, {2, 2, 6}, cudaArrayCubemap), sampler_with(cudaAddressModeClamp, false, true)),
            kCube, {{2, 1, -1}, {-2, 1, 1}, {1, 2, -1}, {1, -2, 1}, {1, 1, 2}, {-1, 1, -2}}, {1, 5, 9, 13, 17, 21}));
  CHECK(gives(texture_of(array_of<float2>({{0, 1}, {0, 2}, {0, 3}, {0, 4}}, {2, 2}, cudaArrayTextureGather), nearest),
              kGather, {{1, 1}}, {1243}));
}

void a_mipmap_blends_its_levels() {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  REQUIRE_OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4}, 3));
  for (unsigned level = 0; level < 3; ++level) {
    cudaArray_t array = nullptr;
    REQUIRE_OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    fill(array, std::vector<float>(16, 10.0F * level), {4U >> level, 4U >> level});
  }
  cudaTextureDesc sampler = sampler_with(cudaAddressModeClamp, true, true);
  sampler.maxMipmapLevelClamp = 2;
  CHECK(gives(texture_of(resource, sampler), kLevel, {{0.3F, 0.3F, 0.25F}, {0.3F, 0.3F, 0.75F}, {0.3F, 0.3F, 9}},
              {0, 10, 20}));
  sampler.mipmapFilterMode = cudaFilterModeLinear;
  CHECK(gives(texture_of(resource, sampler), kLevel, {{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 1.5F}}, {5, 15}));
  CHECK(gives(texture_of(resource, sampler), kGradient, {{0.5F, 0.5F, 0.25F}, {0.5F, 0.5F, 0.5F}}, {0, 10}));
}

__global__ void shift_surface(cudaSurfaceObject_t to, cudaSurfaceObject_t from, cudaSurfaceBoundaryMode mode) {
  const int x = threadIdx.x, y = threadIdx.y;
  const int2 value = mode == cudaBoundaryModeClamp  ? surf2Dread<int2>(from, 8 * (x + 1), y - 1, cudaBoundaryModeClamp)
                     : mode == cudaBoundaryModeZero ? surf2Dread<int2>(from, 8 * (x + 1), y - 1, cudaBoundaryModeZero)
                                                    : surf2Dread<int2>(from, 8 * (x + 1), y - 1, cudaBoundaryModeTrap);
  surf2Dwrite(value, to, 8 * x, y, cudaBoundaryModeZero);
}

void a_surface_treats_its_edges_as_asked() {
  std::vector<int2> texels(3 * 2);
  for (int index = 0; index < 6; ++index) texels[index] = {index + 1, -index - 1};
  const cudaResourceDesc from = array_of(texels, {3, 2}, cudaArraySurfaceLoadStore),
                         to = array_of(texels, {3, 2}, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t source = 0, destination = 0;
  REQUIRE_OK(cudaCreateSurfaceObject(&source, &from));
  REQUIRE_OK(cudaCreateSurfaceObject(&destination, &to));
  const auto shifted = [&](cudaSurfaceBoundaryMode mode) {
    shift_surface<<<1, dim3(5, 4)>>>(destination, source, mode);
    std::vector<int> words(12);
    CHECK_OK(cudaMemcpy2DFromArray(words.data(), 24, to.res.array.array, 0, 0, 24, 2, cudaMemcpyDeviceToHost));
    return words;
  };
  CHECK(check::same(shifted(cudaBoundaryModeClamp), {2, -2, 3, -3, 3, -3, 2, -2, 3, -3, 3, -3}));
  CHECK(check::same(shifted(cudaBoundaryModeZero), {0, 0, 0, 0, 0, 0, 2, -2, 3, -3, 0, 0}));
  shift_surface<<<1, 1>>>(destination, source, cudaBoundaryModeTrap);
  CHECK(cudaDeviceSynchronize() != cudaSuccess);
}

}  // namespace

int main() {
  every_address_and_filter_mode_follows_the_guide();
  a_weight_has_eight_bits();
  texels_are_converted_as_their_format_says();
  compressed_blocks_are_decoded();
  ten_bit_channels_are_written_and_read();
  a_seamless_cube_blends_its_faces();
  plain_memory_can_be_a_texture();
  layers_faces_and_gathers_pick_the_right_texels();
  a_mipmap_blends_its_levels();
  a_surface_treats_its_edges_as_asked();
  return check::summary();
}
