#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "libcuda-impl/cuda_api.h"
#include "support/texture_abi.h"

namespace cuvee::driver {

class Context;

// What a texture or surface object was made from.
struct ImageSource {
  CUDA_RESOURCE_DESC resource;
  std::optional<CUDA_TEXTURE_DESC> sampler;  // a surface has none
  std::optional<CUDA_RESOURCE_VIEW_DESC> view;
};

// An object is the device address of an abi::Image. It lasts until it is destroyed or its context ends.
namespace image_objects {

enum class Kind { texture, surface };

// Throws if the source is not valid.
abi::Image describe(const ImageSource& source);

std::uint64_t create(const std::shared_ptr<Context>& context, const ImageSource& source);

// Each throws unless the object is alive and of this kind.
ImageSource source_of(std::uint64_t object, Kind kind);
void destroy(std::uint64_t object, Kind kind);

}  // namespace image_objects
}  // namespace cuvee::driver
