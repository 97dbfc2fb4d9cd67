#include "libcuda-impl/core/array.h"

#include <algorithm>
#include <bit>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/deferred_memory.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

// The largest that any attribute allows. Sizes within them cannot overflow.
constexpr std::size_t kMaxWidth = 131072, kMaxHeight = 65536, kMaxDepth = 32768;

// A plane of luma, then one of chroma pairs that is half as wide.
struct PlanarFormat {
  CUarray_format format, channel;
  unsigned rows_per_chroma_row;
};
constexpr PlanarFormat kPlanarFormats[] = {
    {CU_AD_FORMAT_NV12, CU_AD_FORMAT_UNSIGNED_INT8, 2},  {CU_AD_FORMAT_P010, CU_AD_FORMAT_UNSIGNED_INT16, 2},
    {CU_AD_FORMAT_P016, CU_AD_FORMAT_UNSIGNED_INT16, 2}, {CU_AD_FORMAT_NV16, CU_AD_FORMAT_UNSIGNED_INT8, 1},
    {CU_AD_FORMAT_P210, CU_AD_FORMAT_UNSIGNED_INT16, 1}, {CU_AD_FORMAT_P216, CU_AD_FORMAT_UNSIGNED_INT16, 1},
};

std::vector<std::shared_ptr<Array>> planes_of(CUDA_ARRAY3D_DESCRIPTOR shape) {
  const auto* planar = std::ranges::find(kPlanarFormats, shape.Format, &PlanarFormat::format);
  if (planar == std::end(kPlanarFormats)) return {};
  require(shape.Width % 2 == 0 && shape.Height != 0 && shape.Height % planar->rows_per_chroma_row == 0 &&
          shape.Depth == 0);
  shape.Format = planar->channel;
  shape.NumChannels = 1;
  const auto luma = std::make_shared<Array>(shape, Array::Role::plane);
  shape.Width /= 2;
  shape.Height /= planar->rows_per_chroma_row;
  shape.NumChannels = 2;
  return {luma, std::make_shared<Array>(shape, Array::Role::plane)};
}

bool has_slices_of_its_own(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  return (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
}

void check(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  if ((shape.Flags & CUDA_ARRAY3D_SPARSE) != 0) fail(ErrorKind::unsupported, "cuvee does not support sparse arrays");
  constexpr unsigned kKnown = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP |
                              CUDA_ARRAY3D_TEXTURE_GATHER | CUDA_ARRAY3D_DEFERRED_MAPPING;
  const bool layered = (shape.Flags & CUDA_ARRAY3D_LAYERED) != 0;
  require((shape.Flags & ~kKnown) == 0 && shape.Width - 1 < kMaxWidth && shape.Height <= kMaxHeight &&
          shape.Depth <= kMaxDepth);
  require(layered ? shape.Depth != 0 : shape.Depth == 0 || shape.Height != 0);
  if ((shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0)
    require(shape.Width == shape.Height && (layered ? shape.Depth % 6 == 0 : shape.Depth == 6));
  if ((shape.Flags & CUDA_ARRAY3D_TEXTURE_GATHER) != 0) require(shape.Height != 0 && shape.Depth == 0);
}

}  // namespace

std::shared_ptr<Array> Array::create(const std::shared_ptr<Context>& context, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  check(shape);
  const std::vector<std::shared_ptr<Array>> planes = planes_of(shape);
  auto array = std::make_shared<Array>(planes.empty() ? shape : planes.front()->shape_, Role::whole);
  if (planes.empty()) {
    place(context, std::array{array});
  } else {
    array->shape_ = shape;
    array->planes_ = planes;
    array->memory_ = place(context, planes);
    array->publish(context.get());
  }
  return array;
}

AllocationPtr Array::place(const std::shared_ptr<Context>& context, std::span<const std::shared_ptr<Array>> arrays) {
  std::size_t size = 0;
  for (const auto& array : arrays) {
    array->offset_ = align_up(size, kPitchAlignment);
    size = array->offset_ + array->size();
  }
  const bool deferred = (arrays.front()->shape_.Flags & CUDA_ARRAY3D_DEFERRED_MAPPING) != 0;
  AllocationPtr memory =
      deferred ? DeferredMemory::allocate(context, size) : address_space().allocate(context, MemoryKind::device, size);
  for (const auto& array : arrays) {
    array->memory_ = memory;
    array->publish(context.get());
  }
  return memory;
}

Array::Array(const CUDA_ARRAY3D_DESCRIPTOR& shape, Role role)
    : shape_(shape), format_(shape.Format, shape.NumChannels), role_(role) {}

void Array::destroy() {
  retire();
  for (const auto& plane : planes_) plane->retire();
  address_space().free(memory_);
}

unsigned Array::layers() const {
  return (shape_.Flags & CUDA_ARRAY3D_LAYERED) == 0 ? 0 : shape_.Depth / (is_cube() ? 6 : 1);
}

Extent Array::extent() const {
  return {format_.elements_across(shape_.Width) * format_.size(),
          format_.elements_across(std::max<std::size_t>(shape_.Height, 1)), std::max<std::size_t>(shape_.Depth, 1)};
}

std::size_t Array::size() const {
  const Extent whole = extent();
  return whole.width * whole.height * whole.depth;
}

std::uint64_t Array::address() const {
  require(planes_.empty());
  return memory_->address + offset_;
}

abi::ImageLevel Array::layout() const {
  const Extent whole = extent();
  return {
      address(),
      whole.width,
      whole.width * whole.height,
      {static_cast<int>(shape_.Width), std::max(static_cast<int>(shape_.Height), 1), static_cast<int>(whole.depth)}};
}

Region Array::box(std::size_t x_bytes, std::size_t y, std::size_t z, const Extent& part) const {
  const Extent whole = extent();
  const auto fits = [](std::size_t start, std::size_t size, std::size_t limit) {
    return start <= limit && size <= limit - start;
  };
  require(fits(x_bytes, part.width, whole.width) && fits(y, part.height, whole.height) &&
          fits(z, part.depth, whole.depth));
  return {address() + x_bytes + (y + z * whole.height) * whole.width, whole.width, whole.width * whole.height, true};
}

Region Array::range(std::size_t offset, std::size_t size) const {
  require(offset <= this->size() && size <= this->size() - offset);
  return {address() + offset, 0, 0, true};
}

std::shared_ptr<MipmappedArray> MipmappedArray::create(const std::shared_ptr<Context>& context,
                                                       CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  check(shape);
  const std::size_t depth = has_slices_of_its_own(shape) ? 0 : shape.Depth;
  levels = std::clamp<unsigned>(levels, 1, std::bit_width(std::max({shape.Width, shape.Height, depth})));
  auto array = std::make_shared<MipmappedArray>();
  const auto halve = [](std::size_t& size) { size = size > 1 ? size / 2 : size; };
  while (array->levels_.size() < levels) {
    array->levels_.push_back(std::make_shared<Array>(shape, Array::Role::level));
    halve(shape.Width);
    halve(shape.Height);
    if (depth != 0) halve(shape.Depth);
  }
  Array::place(context, array->levels_);
  array->publish(context.get());
  return array;
}

void MipmappedArray::destroy() {
  retire();
  for (const auto& level : levels_) level->retire();
  address_space().free(levels_.front()->memory_);
}

}  // namespace cuvee::driver
