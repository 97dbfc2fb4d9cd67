// Arrays, and texture and surface objects. transfers.cpp has the copies to and from arrays.

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/array.h"
#include "libcuda-impl/core/image_object.h"

namespace cuvee::api {

using image_objects::Kind;

void cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  CUarray& result = out(array);
  result = Array::create(current_context(), deref(shape))->handle();
}

void cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  const CUDA_ARRAY3D_DESCRIPTOR flat{deref(shape).Width, shape->Height, 0, shape->Format, shape->NumChannels, 0};
  api::cuArray3DCreate_v2(array, &flat);
}

void cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  out(shape) = Array::get(array)->shape();
}

void cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* shape, CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR whole = Array::get(array)->shape();
  require(whole.Depth == 0);
  out(shape) = {whole.Width, whole.Height, whole.Format, whole.NumChannels};
}

void cuArrayDestroy(CUarray handle) {
  const auto array = Array::get(handle);
  require(array->is_whole(), CUDA_ERROR_INVALID_HANDLE);
  array->destroy();
}

void cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  CUmipmappedArray& result = out(array);
  result = MipmappedArray::create(current_context(), deref(shape), levels)->handle();
}

void cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray handle, unsigned level) {
  const auto whole = MipmappedArray::get(handle);
  require(level < whole->levels().size());
  out(array) = whole->levels()[level]->handle();
}

void cuMipmappedArrayDestroy(CUmipmappedArray array) { MipmappedArray::get(array)->destroy(); }

void cuTexObjectCreate(CUtexObject* object, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampler,
                       const CUDA_RESOURCE_VIEW_DESC* view) {
  CUtexObject& result = out(object);
  result = image_objects::create(
      current_context(), {deref(resource), deref(sampler), view != nullptr ? std::optional(*view) : std::nullopt});
}

void cuTexObjectDestroy(CUtexObject object) {
  if (object != 0) image_objects::destroy(object, Kind::texture);
}

void cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject object) {
  out(resource) = image_objects::source_of(object, Kind::texture).resource;
}

void cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampler, CUtexObject object) {
  out(sampler) = *image_objects::source_of(object, Kind::texture).sampler;
}

void cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject object) {
  const ImageSource source = image_objects::source_of(object, Kind::texture);
  require(source.view.has_value());
  out(view) = *source.view;
}

void cuSurfObjectCreate(CUsurfObject* object, const CUDA_RESOURCE_DESC* resource) {
  CUsurfObject& result = out(object);
  result = image_objects::create(current_context(), {deref(resource)});
}

void cuSurfObjectDestroy(CUsurfObject object) {
  if (object != 0) image_objects::destroy(object, Kind::surface);
}

void cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject object) {
  out(resource) = image_objects::source_of(object, Kind::surface).resource;
}

}  // namespace cuvee::api
