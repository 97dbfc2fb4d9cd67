#include "ptx-to-llvm/image_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ptx-to-llvm/driver_calls.h"

namespace cuvee::test {
namespace {

// The guide's table of cube faces: the directions of the major axis, of s and of t.
constexpr Point kFaces[6][3] = {
    {{1, 0, 0}, {0, 0, -1}, {0, -1, 0}}, {{-1, 0, 0}, {0, 0, 1}, {0, -1, 0}}, {{0, 1, 0}, {1, 0, 0}, {0, 0, 1}},
    {{0, -1, 0}, {1, 0, 0}, {0, 0, -1}}, {{0, 0, 1}, {1, 0, 0}, {0, -1, 0}},  {{0, 0, -1}, {-1, 0, 0}, {0, -1, 0}},
};

double dot(Point a, Point b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Point moved(Point from, Point along, double times) {
  return {from[0] + along[0] * times, from[1] + along[1] * times, from[2] + along[2] * times};
}

int face_of(Point direction) {
  const auto* face = std::ranges::max_element(kFaces, {}, [&](const auto& axes) { return dot(axes[0], direction); });
  return static_cast<int>(face - kFaces);
}

Point on_face(int face, Point direction) {
  const auto& [major, s, t] = kFaces[face];
  return {(dot(s, direction) / dot(major, direction) + 1) / 2, (dot(t, direction) / dot(major, direction) + 1) / 2, 0};
}

Point centre_on_cube(Index at, int size) {
  const auto& [major, s, t] = kFaces[at[2] % 6];
  return moved(moved(major, s, (2 * at[0] + 1.0) / size - 1), t, (2 * at[1] + 1.0) / size - 1);
}

// The nearest texel of another face.
Index across_edge(Index at, int size) {
  Index best{};
  double least = INFINITY;
  for (int index = 0; index < 6 * size * size; ++index) {
    const Index other = {index % size, index / size % size, at[2] / 6 * 6 + index / size / size};
    const Point between = moved(centre_on_cube(at, size), centre_on_cube(other, size), -1);
    if (other[2] == at[2] || dot(between, between) >= least) continue;
    least = dot(between, between);
    best = other;
  }
  return best;
}

double eight_bits(double weight) { return std::nearbyint(weight * 256) / 256; }

CUDA_MEMCPY3D copy_of(const Picture& picture, int level) {
  const auto [width, height, depth] = picture.levels[level].size;
  const std::size_t pitch = width * picture.texel_bytes(), rows = height;
  return {.srcMemoryType = CU_MEMORYTYPE_HOST,
          .srcPitch = pitch,
          .srcHeight = rows,
          .dstMemoryType = CU_MEMORYTYPE_HOST,
          .dstPitch = pitch,
          .dstHeight = rows,
          .WidthInBytes = pitch,
          .Height = rows,
          .Depth = static_cast<std::size_t>(depth)};
}

}  // namespace

Picture::Picture(PictureFormat format, const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned level_count, std::mt19937& random)
    : format(format), shape(shape) {
  this->shape.Format = format.format;
  this->shape.NumChannels = format.channels;
  for (unsigned number = 0; number < level_count; ++number) {
    const auto halved = [](std::size_t size, unsigned times) { return std::max(static_cast<int>(size >> times), 1); };
    Level& level = levels.emplace_back(Index{halved(shape.Width, number), halved(shape.Height, number),
                                             halved(shape.Depth, axes() == 3 ? number : 0)});
    level.bytes.resize(level.size[0] * level.size[1] * level.size[2] * texel_bytes());
    for (std::size_t at = 0; at < level.bytes.size(); at += format.channel_bytes) {
      std::uint32_t bits = random();
      if (format.number == Number::real) {
        const float value = static_cast<float>(bits % 2049) / 1024 - 1;
        bits = format.channel_bytes == 4 ? std::bit_cast<std::uint32_t>(value)
                                         : std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
      }
      std::memcpy(&level.bytes[at], &bits, format.channel_bytes);
    }
  }
}

std::size_t Picture::row(int level, int y, int z) const {
  const Index& size = levels[level].size;
  return (z * size[1] + y) * size[0] * texel_bytes();
}

Channels Picture::texel(int level, Index at) const {
  Channels values{};
  const double range = std::ldexp(1, 8 * format.channel_bytes);
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    std::uint32_t bits = 0;
    const std::size_t offset = row(level, at[1], at[2]) + at[0] * texel_bytes() + channel * format.channel_bytes;
    std::memcpy(&bits, &levels[level].bytes.at(offset), format.channel_bytes);
    const double with_sign = bits < range / 2 ? bits : bits - range;
    switch (format.number) {
      case Number::unsigned_int: values[channel] = bits; break;
      case Number::signed_int: values[channel] = with_sign; break;
      case Number::unsigned_fraction: values[channel] = bits / (range - 1); break;
      case Number::signed_fraction: values[channel] = std::max(with_sign / (range / 2 - 1), -1.0); break;
      case Number::real:
        values[channel] = format.channel_bytes == 4
                              ? std::bit_cast<float>(bits)
                              : static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
    }
  }
  return values;
}

void Picture::store(std::size_t texel_offset, unsigned channel, std::uint32_t word) {
  const double range = std::ldexp(1, 8 * format.channel_bytes), real = std::bit_cast<float>(word);
  double value = word;
  switch (format.number) {
    case Number::unsigned_int: value = std::min(value, range - 1); break;
    case Number::signed_int: value = std::clamp<double>(static_cast<int>(word), -range / 2, range / 2 - 1); break;
    case Number::unsigned_fraction: value = std::clamp(real, 0.0, 1.0) * (range - 1); break;
    case Number::signed_fraction: value = std::clamp(real, -1.0, 1.0) * (range / 2 - 1); break;
    case Number::real:
      if (format.channel_bytes == 2)
        value = std::bit_cast<std::uint16_t>(static_cast<_Float16>(static_cast<float>(real)));
  }
  const std::int64_t bits = std::llrint(value);
  std::memcpy(&levels[0].bytes.at(texel_offset + channel * format.channel_bytes), &bits, format.channel_bytes);
}

int Picture::slice(unsigned layer) const { return layered() ? std::min<unsigned>(layer, layers() - 1) : 0; }

Channels Picture::fetch(Index at, unsigned layer, int level) const {
  if (axes() < 3) at[2] = slice(layer);
  for (int axis = 0; axis < 3; ++axis) {
    if (at[axis] < 0 || at[axis] >= levels[level].size[axis]) return {};
  }
  return texel(level, at);
}

std::optional<Channels> Picture::addressed(int level, Index at) const {
  const Index& size = levels[level].size;
  const auto outside = [&](int axis) { return at[axis] < 0 || at[axis] >= size[axis]; };
  const bool seamless = (sampler->flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0;
  if (seamless && sampler->filterMode == CU_TR_FILTER_MODE_LINEAR) {
    if (outside(0) && outside(1)) return std::nullopt;
    return texel(level, outside(0) || outside(1) ? across_edge(at, size[0]) : at);
  }
  for (int axis = 0; axis < axes(); ++axis) {
    while (outside(axis)) {
      int& index = at[axis];
      switch (seamless ? CU_TR_ADDRESS_MODE_CLAMP : sampler->addressMode[axis]) {
        case CU_TR_ADDRESS_MODE_WRAP: index += index < 0 ? size[axis] : -size[axis]; break;
        case CU_TR_ADDRESS_MODE_CLAMP: index = index < 0 ? 0 : size[axis] - 1; break;
        case CU_TR_ADDRESS_MODE_MIRROR: index = index < 0 ? -1 - index : 2 * size[axis] - 1 - index; break;
        case CU_TR_ADDRESS_MODE_BORDER: const auto& [r, g, b, a] = sampler->borderColor; return Channels{r, g, b, a};
      }
    }
  }
  return texel(level, at);
}

std::vector<Picture::Corner> Picture::footprint(int level, Point at, unsigned layer, Index offset, bool linear) const {
  const int first_slice = cube() ? 6 * slice(layer) + face_of(at) : slice(layer);
  if (cube()) at = on_face(face_of(at), at);
  const bool normalized = (sampler->flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  std::vector<Corner> corners;
  for (int corner = 0; corner < (linear ? 1 << axes() : 1); ++corner) {
    Index index = {0, 0, first_slice};
    double weight = 1;
    for (int axis = 0; axis < axes(); ++axis) {
      const double x = at[axis] * (normalized ? levels[level].size[axis] : 1) + offset[axis] - (linear ? 0.5 : 0);
      const double alpha = linear ? eight_bits(x - std::floor(x)) : 0;
      const int second = corner >> axis & 1;
      index[axis] = static_cast<int>(std::floor(x)) + second;
      weight *= second != 0 ? alpha : 1 - alpha;
    }
    corners.push_back({weight, addressed(level, index)});
  }
  return corners;
}

Channels Picture::sample(Point at, unsigned layer, Index offset, double detail) const {
  detail =
      std::clamp<double>(detail + sampler->mipmapLevelBias, sampler->minMipmapLevelClamp, sampler->maxMipmapLevelClamp);
  detail = std::clamp<double>(detail, 0, levels.size() - 1);
  detail = sampler->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR ? eight_bits(detail) : std::round(detail);
  Channels sum{};
  for (int level = std::floor(detail); level <= std::ceil(detail); ++level) {
    const auto corners = footprint(level, at, layer, offset, sampler->filterMode == CU_TR_FILTER_MODE_LINEAR);
    // As in OpenGL, the texel that a cube's corner lacks is the mean of the three that meet there.
    const auto missing = std::ranges::find_if(corners, [](const Corner& corner) { return !corner.texel; });
    const double share = missing == corners.end() ? 0 : missing->weight / 3;
    for (const auto& [weight, texel] : corners) {
      for (int channel = 0; texel && channel < 4; ++channel)
        sum[channel] += (1 - std::fabs(detail - level)) * (weight + share) * (*texel)[channel];
    }
  }
  return sum;
}

double Picture::detail(Point at, Point along_x, Point along_y) const {
  double longest = 0;
  for (Point change : {along_x, along_y}) {
    constexpr double kStep = 1e-6;
    const int face = face_of(at);
    if (cube()) change = moved({}, moved(on_face(face, moved(at, change, kStep)), on_face(face, at), -1), 1 / kStep);
    for (int axis = 0; axis < 3; ++axis) change[axis] *= axis < axes() ? levels[0].size[axis] : 0;
    longest = std::max(longest, std::sqrt(dot(change, change)));
  }
  return std::log2(longest);
}

std::array<std::optional<Channels>, 4> Picture::gather(Point at, unsigned layer, Index offset) const {
  const std::vector<Corner> corners = footprint(0, at, layer, offset, true);
  return {corners[2].texel, corners[3].texel, corners[1].texel, corners[0].texel};
}

PictureObject::PictureObject(const Picture& picture) : picture_(picture) {
  CUDA_RESOURCE_DESC resource{};
  if (picture.levels.size() > 1) {
    DRIVER(cuMipmappedArrayCreate, &levels_, &picture.shape, picture.levels.size());
    resource = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {levels_}}};
  } else {
    DRIVER(cuArray3DCreate, &array_, &picture.shape);
    resource = {CU_RESOURCE_TYPE_ARRAY, {.array = {array_}}};
  }
  for (int level = static_cast<int>(picture.levels.size()) - 1; level >= 0; --level) {
    if (levels_ != nullptr) DRIVER(cuMipmappedArrayGetLevel, &array_, levels_, level);
    CUDA_MEMCPY3D copy = copy_of(picture, level);
    copy.srcHost = picture.levels[level].bytes.data();
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = array_;
    DRIVER(cuMemcpy3D, &copy);
  }
  if (picture.sampler) {
    DRIVER(cuTexObjectCreate, &handle_, &resource, &*picture.sampler, nullptr);
  } else {
    DRIVER(cuSurfObjectCreate, &handle_, &resource);
  }
}

PictureObject::~PictureObject() {
  find_in_driver<decltype(cuTexObjectDestroy)>(picture_.sampler ? "cuTexObjectDestroy"
                                                                : "cuSurfObjectDestroy")(handle_);
  if (levels_ != nullptr) {
    find_in_driver<decltype(cuMipmappedArrayDestroy)>("cuMipmappedArrayDestroy")(levels_);
  } else {
    find_in_driver<decltype(cuArrayDestroy)>("cuArrayDestroy")(array_);
  }
}

std::vector<std::uint8_t> PictureObject::read() const {
  std::vector<std::uint8_t> bytes(picture_.levels[0].bytes.size());
  CUDA_MEMCPY3D copy = copy_of(picture_, 0);
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = array_;
  copy.dstHost = bytes.data();
  DRIVER(cuMemcpy3D, &copy);
  return bytes;
}

}  // namespace cuvee::test
