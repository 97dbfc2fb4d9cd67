#include "libcuda-impl/core/image_object.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <unordered_map>

#include "libcuda-impl/core/array.h"
#include "libcuda-impl/core/context.h"

namespace cuvee::driver::image_objects {
namespace {

using abi::ChannelKind;
using abi::Image;

struct Entry {
  ImageSource source;
  std::weak_ptr<Allocation> memory;  // which its context frees when it ends
};

struct Table {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, Entry> entries;
};

Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

void set_format(Image& image, const TexelFormat& format) {
  image.kind = format.kind;
  image.encoding = format.encoding;
  image.element_bytes = format.element_bytes;
  image.channel_bytes = format.channel_bytes;
  image.srgb = format.srgb;
  image.format = format.format;
}

Image describe_memory(CUdeviceptr address, const TexelFormat& format, std::size_t width, std::size_t height,
                      std::size_t pitch) {
  constexpr std::size_t kMaxSize = std::size_t{1} << 28;
  const AllocationPtr allocation = address_space().find(address);
  require(allocation && !format.compressed() && address % format.size() == 0 && pitch % format.size() == 0);
  require(width <= kMaxSize && height - 1 < kMaxSize && pitch >= width * format.size() &&
          pitch <= kMaxSize * format.size());
  Image image{};
  set_format(image, format);
  image.level[0] = {allocation->address + allocation->offset_of(address),
                    pitch,
                    0,
                    {static_cast<int>(width), static_cast<int>(height), 1}};
  return image;
}

Image describe_arrays(std::span<const std::shared_ptr<Array>> levels,
                      const std::optional<CUDA_RESOURCE_VIEW_DESC>& view) {
  const Array& base = *levels.front();
  Image image{};
  set_format(image, base.format());
  image.layers = base.layers();
  image.normalized_coordinates = base.is_cube();
  std::size_t first_slice = 0;
  int scale = 1;
  if (view) {
    const TexelFormat format = view->format == CU_RES_VIEW_FORMAT_NONE ? base.format() : TexelFormat(view->format);
    require(format.size() == base.format().size() && !base.format().compressed());
    set_format(image, format);
    // Each of the array's texels is a block.
    if (format.compressed()) {
      require(base.format().format == CU_AD_FORMAT_UNSIGNED_INT32 && view->width == 4 * base.shape().Width &&
              view->height == 4 * base.shape().Height);
      scale = 4;
    }
    require(view->firstMipmapLevel <= view->lastMipmapLevel && view->lastMipmapLevel < levels.size());
    require(view->firstLayer <= view->lastLayer && view->lastLayer < std::max(image.layers, 1U));
    levels = levels.subspan(view->firstMipmapLevel, view->lastMipmapLevel - view->firstMipmapLevel + 1);
    if (image.layers != 0) image.layers = view->lastLayer - view->firstLayer + 1;
    first_slice = view->firstLayer * (base.is_cube() ? 6 : 1);
  }
  if (base.is_level()) image.levels = levels.size();
  for (std::size_t index = 0; index < abi::kMaxImageLevels; ++index) {
    abi::ImageLevel& level = image.level[index] = levels[std::min(index, levels.size() - 1)]->layout();
    level.address += first_slice * level.slice_pitch;
    level.size[0] *= scale;
    level.size[1] *= scale;
  }
  return image;
}

Image describe_resource(const ImageSource& source) {
  const auto& resource = source.resource.res;
  require(source.resource.flags == 0);
  switch (source.resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: return describe_arrays(std::array{Array::get(resource.array.hArray)}, source.view);
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      return describe_arrays(MipmappedArray::get(resource.mipmap.hMipmappedArray)->levels(), source.view);
    case CU_RESOURCE_TYPE_LINEAR: {
      const TexelFormat format(resource.linear.format, resource.linear.numChannels);
      const std::size_t width = resource.linear.sizeInBytes / format.size();
      require(!source.view);
      return describe_memory(resource.linear.devPtr, format, width, 1, width * format.size());
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& plane = resource.pitch2D;
      require(!source.view);
      return describe_memory(plane.devPtr, {plane.format, plane.numChannels}, plane.width, plane.height,
                             plane.pitchInBytes);
    }
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void add_sampler(Image& image, const CUDA_TEXTURE_DESC& sampler, CUresourcetype resource) {
  const bool is_cube = image.normalized_coordinates != 0;
  const bool seamless = (sampler.flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0;
  require(is_cube || !seamless);
  // Integers of 32 bits are never turned into fractions.
  if ((sampler.flags & CU_TRSF_READ_AS_INTEGER) == 0 && image.channel_bytes < 4) {
    if (image.kind == ChannelKind::unsigned_int) image.kind = ChannelKind::unsigned_normalized;
    if (image.kind == ChannelKind::signed_int) image.kind = ChannelKind::signed_normalized;
  }
  const bool reads_integers = image.kind == ChannelKind::unsigned_int || image.kind == ChannelKind::signed_int;
  if (image.channel_bytes != 0 && !reads_integers && image.kind != ChannelKind::floating) {
    const unsigned bits = 8 * image.channel_bytes - (image.kind == ChannelKind::signed_normalized ? 1 : 0);
    image.highest = static_cast<float>((1U << bits) - 1);
    image.step = 1 / image.highest;
  }
  const bool holds_colours = image.encoding == abi::Encoding::plain
                                 ? image.kind == ChannelKind::unsigned_normalized && image.channel_bytes == 1
                                 : image.encoding >= abi::Encoding::bc1 && image.encoding <= abi::Encoding::bc3;
  image.srgb |= (sampler.flags & CU_TRSF_SRGB) != 0 && holds_colours;
  if (resource == CU_RESOURCE_TYPE_LINEAR) {
    std::ranges::fill(image.address_mode, abi::AddressMode::border);
    return;
  }
  image.normalized_coordinates |= (sampler.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  image.linear_filter = sampler.filterMode == CU_TR_FILTER_MODE_LINEAR;
  image.linear_between_levels = sampler.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR && image.levels > 1;
  image.seamless = seamless && image.linear_filter;
  require(!reads_integers || (!image.linear_filter && !image.linear_between_levels));
  for (int axis = 0; axis < 3; ++axis) {
    const CUaddress_mode mode = sampler.addressMode[axis];
    require(mode >= CU_TR_ADDRESS_MODE_WRAP && mode <= CU_TR_ADDRESS_MODE_BORDER);
    // Wrapping and mirroring need normalised coordinates.
    const bool clamps = seamless || (mode != CU_TR_ADDRESS_MODE_BORDER && !image.normalized_coordinates);
    image.address_mode[axis] = clamps ? abi::AddressMode::clamp : static_cast<abi::AddressMode>(mode);
  }
  std::ranges::transform(sampler.borderColor, image.border, [](float value) { return std::bit_cast<unsigned>(value); });
  image.level_bias = sampler.mipmapLevelBias;
  image.min_level = sampler.minMipmapLevelClamp;
  image.max_level = sampler.maxMipmapLevelClamp;
}

// Needs the table's lock.
Entry& entry_of(std::uint64_t object, Kind kind) {
  const auto found = table().entries.find(object);
  require(found != table().entries.end() && !found->second.memory.expired());
  require(found->second.source.sampler.has_value() == (kind == Kind::texture));
  return found->second;
}

}  // namespace

Image describe(const ImageSource& source) {
  Image image = describe_resource(source);
  if (source.sampler) {
    add_sampler(image, *source.sampler, source.resource.resType);
  } else {
    require(source.resource.resType == CU_RESOURCE_TYPE_ARRAY && image.encoding < abi::Encoding::bc1);
  }
  return image;
}

std::uint64_t create(const std::shared_ptr<Context>& context, const ImageSource& source) {
  const Image image = describe(source);
  const AllocationPtr memory = address_space().allocate(context, MemoryKind::device, sizeof image);
  upload(*context, memory->address, std::as_bytes(std::span(&image, 1)));
  const std::lock_guard lock(table().mutex);
  table().entries.insert_or_assign(memory->address, Entry{source, memory});
  return memory->address;
}

ImageSource source_of(std::uint64_t object, Kind kind) {
  const std::lock_guard lock(table().mutex);
  return entry_of(object, kind).source;
}

void destroy(std::uint64_t object, Kind kind) {
  std::unique_lock lock(table().mutex);
  const AllocationPtr memory = entry_of(object, kind).memory.lock();
  table().entries.erase(object);
  lock.unlock();
  if (memory) address_space().free(memory);
}

}  // namespace cuvee::driver::image_objects
