// The texture and surface references that came before objects.

#include <algorithm>

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/array.h"
#include "libcuda-impl/core/image_reference.h"
#include "libcuda-impl/core/module.h"

namespace cuvee::api {
namespace {

using image_objects::Kind;
using State = ImageReference::State;

std::shared_ptr<ImageReference> reference_from(const void* handle, Kind kind = Kind::texture) {
  std::shared_ptr<ImageReference> reference = ImageReference::find(handle);
  require(reference && reference->kind() == kind);
  return reference;
}

CUDA_TEXTURE_DESC sampler_of(CUtexref handle) { return reference_from(handle)->state().sampler; }

template <class T>
void set(CUtexref handle, T CUDA_TEXTURE_DESC::* property, T value) {
  reference_from(handle)->change([&](State& state) { state.sampler.*property = value; });
}

void bind(ImageReference& reference, const CUDA_RESOURCE_DESC& resource, const TexelFormat& format) {
  reference.change([&](State& state) { state = {resource, state.sampler, format.format, format.channels}; });
}

void bind_array(ImageReference& reference, CUarray array) {
  bind(reference, {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}, Array::get(array)->format());
}

CUDA_RESOURCE_DESC bound(const void* handle, std::initializer_list<CUresourcetype> types, Kind kind = Kind::texture) {
  const std::optional<CUDA_RESOURCE_DESC> resource = reference_from(handle, kind)->state().resource;
  require(resource && std::ranges::count(types, resource->resType) != 0);
  return *resource;
}

}  // namespace

void cuModuleGetTexRef(CUtexref* reference, CUmodule module, const char* name) {
  out(reference) = Module::get(module)->image_reference(text(name), Kind::texture);
}

void cuModuleGetSurfRef(CUsurfref* reference, CUmodule module, const char* name) {
  out(reference) = reinterpret_cast<CUsurfref>(Module::get(module)->image_reference(text(name), Kind::surface));
}

void cuTexRefCreate(CUtexref* reference) {
  CUtexref& result = out(reference);
  const auto context = current_context();
  result = std::make_shared<ImageReference>(Kind::texture, context, 0)->publish(context.get());
}

void cuTexRefDestroy(CUtexref handle) {
  const auto reference = reference_from(handle);
  require(!reference->belongs_to_module());
  reference->retire();
}

// The manual demands the flag, but NVIDIA's own runtime leaves it out.
void cuTexRefSetArray(CUtexref reference, CUarray array, unsigned flags) {
  require(flags <= CU_TRSA_OVERRIDE_FORMAT);
  bind_array(*reference_from(reference), array);
}

void cuTexRefSetMipmappedArray(CUtexref reference, CUmipmappedArray array, unsigned flags) {
  require(flags <= CU_TRSA_OVERRIDE_FORMAT);
  bind(*reference_from(reference), {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {array}}},
       MipmappedArray::get(array)->levels().front()->format());
}

// Kernels read at any address, so they never need an offset.
void cuTexRefSetAddress_v2(size_t* offset, CUtexref reference, CUdeviceptr address, size_t size) {
  require(address == 0 || address_space().find(address) != nullptr);
  reference_from(reference)->change([&](State& state) {
    state.resource = {CU_RESOURCE_TYPE_LINEAR, {.linear = {address, state.format, state.channels, size}}};
    if (address == 0) state.resource.reset();
  });
  store_if_wanted(offset, 0);
}

void cuTexRefSetAddress2D_v3(CUtexref reference, const CUDA_ARRAY_DESCRIPTOR* shape, CUdeviceptr address,
                             size_t pitch) {
  const auto& [width, height, format, channels] = deref(shape);
  const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_PITCH2D,
                                    {.pitch2D = {address, format, channels, width, height, pitch}}};
  image_objects::describe({resource, CUDA_TEXTURE_DESC{}});
  bind(*reference_from(reference), resource, {format, channels});
}

void cuTexRefSetFormat(CUtexref reference, CUarray_format format, int channels) {
  const TexelFormat checked(format, channels);
  reference_from(reference)->change(
      [&](State& state) { state = {state.resource, state.sampler, format, checked.channels}; });
}

void cuTexRefSetAddressMode(CUtexref reference, int axis, CUaddress_mode mode) {
  require(axis >= 0 && axis < 3 && mode >= CU_TR_ADDRESS_MODE_WRAP && mode <= CU_TR_ADDRESS_MODE_BORDER);
  reference_from(reference)->change([&](State& state) { state.sampler.addressMode[axis] = mode; });
}

void cuTexRefSetFilterMode(CUtexref reference, CUfilter_mode mode) {
  set(reference, &CUDA_TEXTURE_DESC::filterMode, mode);
}

void cuTexRefSetMipmapFilterMode(CUtexref reference, CUfilter_mode mode) {
  set(reference, &CUDA_TEXTURE_DESC::mipmapFilterMode, mode);
}

void cuTexRefSetMipmapLevelBias(CUtexref reference, float bias) {
  set(reference, &CUDA_TEXTURE_DESC::mipmapLevelBias, bias);
}

void cuTexRefSetMipmapLevelClamp(CUtexref reference, float least, float most) {
  set(reference, &CUDA_TEXTURE_DESC::minMipmapLevelClamp, least);
  set(reference, &CUDA_TEXTURE_DESC::maxMipmapLevelClamp, most);
}

void cuTexRefSetMaxAnisotropy(CUtexref reference, unsigned most) {
  set(reference, &CUDA_TEXTURE_DESC::maxAnisotropy, most);
}

void cuTexRefSetBorderColor(CUtexref reference, float* colour) {
  reference_from(reference)->change(
      [&](State& state) { std::ranges::copy(array(colour, 4), state.sampler.borderColor); });
}

void cuTexRefSetFlags(CUtexref reference, unsigned flags) { set(reference, &CUDA_TEXTURE_DESC::flags, flags); }

void cuTexRefGetAddress_v2(CUdeviceptr* address, CUtexref reference) {
  const CUDA_RESOURCE_DESC resource = bound(reference, {CU_RESOURCE_TYPE_LINEAR, CU_RESOURCE_TYPE_PITCH2D});
  out(address) = resource.resType == CU_RESOURCE_TYPE_LINEAR ? resource.res.linear.devPtr : resource.res.pitch2D.devPtr;
}

void cuTexRefGetArray(CUarray* array, CUtexref reference) {
  out(array) = bound(reference, {CU_RESOURCE_TYPE_ARRAY}).res.array.hArray;
}

void cuTexRefGetMipmappedArray(CUmipmappedArray* array, CUtexref reference) {
  out(array) = bound(reference, {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY}).res.mipmap.hMipmappedArray;
}

void cuTexRefGetAddressMode(CUaddress_mode* mode, CUtexref reference, int axis) {
  require(axis >= 0 && axis < 3);
  out(mode) = sampler_of(reference).addressMode[axis];
}

void cuTexRefGetFilterMode(CUfilter_mode* mode, CUtexref reference) { out(mode) = sampler_of(reference).filterMode; }

void cuTexRefGetFormat(CUarray_format* format, int* channels, CUtexref reference) {
  const State state = reference_from(reference)->state();
  store_if_wanted(format, state.format);
  store_if_wanted(channels, state.channels);
}

void cuTexRefGetMipmapFilterMode(CUfilter_mode* mode, CUtexref reference) {
  out(mode) = sampler_of(reference).mipmapFilterMode;
}

void cuTexRefGetMipmapLevelBias(float* bias, CUtexref reference) { out(bias) = sampler_of(reference).mipmapLevelBias; }

void cuTexRefGetMipmapLevelClamp(float* least, float* most, CUtexref reference) {
  const CUDA_TEXTURE_DESC sampler = sampler_of(reference);
  out(least) = sampler.minMipmapLevelClamp;
  out(most) = sampler.maxMipmapLevelClamp;
}

void cuTexRefGetMaxAnisotropy(int* most, CUtexref reference) {
  out(most) = static_cast<int>(sampler_of(reference).maxAnisotropy);
}

void cuTexRefGetBorderColor(float* colour, CUtexref reference) {
  const CUDA_TEXTURE_DESC sampler = sampler_of(reference);
  std::ranges::copy(sampler.borderColor, array(colour, 4).begin());
}

void cuTexRefGetFlags(unsigned* flags, CUtexref reference) { out(flags) = sampler_of(reference).flags; }

void cuSurfRefSetArray(CUsurfref reference, CUarray array, unsigned flags) {
  require(flags == 0 && (Array::get(array)->shape().Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0);
  bind_array(*reference_from(reference, Kind::surface), array);
}

void cuSurfRefGetArray(CUarray* array, CUsurfref reference) {
  out(array) = bound(reference, {CU_RESOURCE_TYPE_ARRAY}, Kind::surface).res.array.hArray;
}

}  // namespace cuvee::api
