// Texture sampling and surface addressing, by the formulas of CUDA's programming guide.

#include "support/texture_abi.h"

namespace {

using cuvee::abi::AddressMode;
using cuvee::abi::ChannelKind;
using cuvee::abi::Word;
using Image = const cuvee::abi::Image [[clang::address_space(4)]];
using Level = const cuvee::abi::ImageLevel [[clang::address_space(4)]];

using Texel = unsigned [[clang::ext_vector_type(4)]];
using Floats = float [[clang::ext_vector_type(4)]];
using Ints = int [[clang::ext_vector_type(4)]];

template <class T>
T clamp(T value, T low, T high) {
  return value >= low ? (value <= high ? value : high) : low;
}

template <class T>
T read_at(Word address) {
  using Global = const T [[clang::address_space(1)]];
  return *reinterpret_cast<Global*>(address);
}

Image& image_of(Word handle) { return *reinterpret_cast<Image*>(handle); }

int last_level(Image& image) { return image.levels == 0 ? 0 : static_cast<int>(image.levels) - 1; }

float from_srgb(float value) {
  return value <= 0.04045F ? value / 12.92F
                           : __builtin_amdgcn_exp2f(2.4F * __builtin_amdgcn_logf((value + 0.055F) / 1.055F));
}

unsigned read_channel(Image& image, Word texel, unsigned channel) {
  const Word address = texel + channel * image.channel_bytes;
  if (image.channel_bytes == 4) return read_at<unsigned>(address);
  const unsigned bits = 8 * image.channel_bytes;
  const unsigned raw = bits == 8 ? read_at<unsigned char>(address) : read_at<unsigned short>(address);
  const int with_sign = static_cast<int>(raw << (32 - bits)) >> (32 - bits);
  float value = 0;
  switch (image.kind) {
    case ChannelKind::unsigned_int: return raw;
    case ChannelKind::signed_int: return with_sign;
    case ChannelKind::floating: value = __builtin_bit_cast(_Float16, static_cast<unsigned short>(raw)); break;
    case ChannelKind::unsigned_normalized: value = static_cast<float>(raw) / static_cast<float>((1 << bits) - 1); break;
    case ChannelKind::signed_normalized:
      value = __builtin_fmaxf(static_cast<float>(with_sign) / static_cast<float>((1 << (bits - 1)) - 1), -1);
  }
  return __builtin_bit_cast(unsigned, image.srgb != 0 && channel < 3 ? from_srgb(value) : value);
}

bool is_inside(Level& level, Ints at) {
  return at.x >= 0 && at.x < level.size[0] && at.y >= 0 && at.y < level.size[1] && at.z >= 0 && at.z < level.size[2];
}

Word row_address(Level& level, Ints at) { return level.address + at.y * level.pitch + at.z * level.slice_pitch; }

[[clang::always_inline]] Texel read_texel(Image& image, Level& level, Ints at) {
  const Word address = row_address(level, at) + static_cast<Word>(at.x) * (image.channels * image.channel_bytes);
  Texel texel = 0;
#pragma nounroll
  for (unsigned channel = 0; channel < image.channels; ++channel)
    texel[channel] = read_channel(image, address, channel);
  return texel;
}

// The border is whatever this leaves outside.
int apply_address_mode(AddressMode mode, int index, int size) {
  if (mode == AddressMode::border) return index;
  if (mode == AddressMode::clamp) return clamp(index, 0, size - 1);
  const int period = mode == AddressMode::mirror ? 2 * size : size;
  index %= period;
  if (index < 0) index += period;
  return index < size ? index : period - 1 - index;
}

// A place in one level: the first texel along each axis, and the weight of the one after it.
struct Footprint {
  Ints first;
  Floats weight;
};

// Weights have eight bits after the point.
float quantize(float weight) { return __builtin_rintf(weight * 256) / 256; }

// The axes from `axes` on are not filtered. The third of them is then `slice`.
[[clang::always_inline]] Footprint locate(Image& image, Level& level, int axes, Floats at, Ints offset, int slice,
                                          bool linear) {
  constexpr float kFarthest = 1 << 30;
  Footprint footprint{{0, 0, slice, 0}, 0};
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    if (axis >= axes) break;
    float place = image.normalized_coordinates != 0 ? at[axis] * static_cast<float>(level.size[axis]) : at[axis];
    place = clamp(linear ? place - 0.5F : place, -kFarthest, kFarthest);
    const float first = __builtin_floorf(place);
    footprint.first[axis] = static_cast<int>(first) + offset[axis];
    footprint.weight[axis] = linear ? quantize(place - first) : 0;
  }
  return footprint;
}

// A bit of `corner` says whether to take the second texel along that axis.
[[clang::always_inline]] Texel read_corner(Image& image, Level& level, int axes, Ints at, int corner) {
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    if (axis < axes)
      at[axis] = apply_address_mode(image.address_mode[axis], at[axis] + (corner >> axis & 1), level.size[axis]);
  }
  if (is_inside(level, at)) return read_texel(image, level, at);
  return {image.border[0], image.border[1], image.border[2], image.border[3]};
}

int slice_of(Image& image, unsigned layer) {
  return static_cast<int>(image.layers == 0 ? 0 : layer < image.layers ? layer : image.layers - 1);
}

// Turns a direction into a place on a face, and returns that face's slice.
int project_on_cube(Image& image, unsigned layer, Floats& at) {
  const Floats length = __builtin_elementwise_abs(at);
  const int axis = length.x > length.y && length.x > length.z ? 0 : length.y > length.z ? 1 : 2;
  const float sign = at[axis] < 0 ? -1 : 1;
  const float s = axis == 0 ? -sign * at.z : axis == 1 ? at.x : sign * at.x;
  const float t = axis == 1 ? sign * at.z : -at.y;
  at = {(s / length[axis] + 1) / 2, (t / length[axis] + 1) / 2, 0, 0};
  return 6 * slice_of(image, layer) + 2 * axis + (sign < 0 ? 1 : 0);
}

// `axes` of 0 stands for a cube.
[[clang::always_inline]] int choose_slice(Image& image, int& axes, unsigned layer, Floats& at) {
  if (axes != 0) return slice_of(image, layer);
  axes = 2;
  return project_on_cube(image, layer, at);
}

}  // namespace

extern "C" {

Texel cuvee_texture_sample(Word handle, int axes, unsigned layer, Floats at, Ints offset, float detail) {
  Image& image = image_of(handle);
  const int slice = choose_slice(image, axes, layer, at);
  detail = clamp(clamp(detail + image.level_bias, image.min_level, image.max_level), 0.0F,
                 static_cast<float>(last_level(image)));
  const bool between_levels = image.linear_between_levels != 0;
  const int first_level = static_cast<int>(between_levels ? detail : detail + 0.5F);
  const float level_weight = between_levels ? quantize(detail - static_cast<float>(first_level)) : 0;

  // A texel with all the weight is returned as it is, which keeps integers and infinities whole.
  Floats sum = 0;
#pragma nounroll
  for (int step = 0; step < (level_weight == 0 ? 1 : 2); ++step) {
    Level& level = image.level[first_level + step];
    const Footprint footprint = locate(image, level, axes, at, offset, slice, image.linear_filter != 0);
#pragma nounroll
    for (int corner = 0; corner < (image.linear_filter != 0 ? 1 << axes : 1); ++corner) {
      float weight = step == 0 ? 1 - level_weight : level_weight;
#pragma unroll
      for (int axis = 0; axis < 3; ++axis)
        weight *= (corner >> axis & 1) != 0 ? footprint.weight[axis] : 1 - footprint.weight[axis];
      if (weight == 0) continue;
      const Texel texel = read_corner(image, level, axes, footprint.first, corner);
      if (weight == 1) return texel;
      sum += weight * __builtin_bit_cast(Floats, texel);
    }
  }
  return __builtin_bit_cast(Texel, sum);
}

// The level of detail for the change of the coordinates along a pixel's two sides.
float cuvee_texture_detail(Word handle, Floats along_x, Floats along_y) {
  Image& image = image_of(handle);
  Level& base = image.level[0];
  const Floats size = __builtin_convertvector((Ints{base.size[0], base.size[1], base.size[2], 0}), Floats);
  const auto squared_length = [&](Floats change) {
    if (image.normalized_coordinates != 0) change *= size;
    return change.x * change.x + change.y * change.y + change.z * change.z;
  };
  return __builtin_amdgcn_logf(__builtin_fmaxf(squared_length(along_x), squared_length(along_y))) / 2;
}

// One channel of the four texels that a linear filter would use, anticlockwise from the lower left.
Texel cuvee_texture_gather(Word handle, int axes, unsigned layer, Floats at, Ints offset, int channel) {
  Image& image = image_of(handle);
  const int slice = choose_slice(image, axes, layer, at);
  const Footprint footprint = locate(image, image.level[0], axes, at, offset, slice, true);
  Texel gathered = 0;
#pragma nounroll
  for (int index = 0; index < 4; ++index) {
    constexpr unsigned kCorners = 0x0132;
    gathered[index] = read_corner(image, image.level[0], axes, footprint.first, kCorners >> 4 * index & 3)[channel];
  }
  return gathered;
}

// With whole coordinates there is no filter, and outside the image there are zeros.
Texel cuvee_texture_fetch(Word handle, int axes, unsigned layer, Ints at, Ints offset, int detail) {
  Image& image = image_of(handle);
  Level& level = image.level[clamp(detail, 0, last_level(image))];
  at += offset;
  if (axes < 3) at.z = slice_of(image, layer);
  return is_inside(level, at) ? read_texel(image, level, at) : 0;
}

// Of `size` bytes, with x in bytes. Zero if they are outside and not to be clamped.
Word cuvee_surface_address(Word handle, Ints at, int size, int clamps) {
  Image& image = image_of(handle);
  Level& level = image.level[0];
  const int last_x = (level.size[0] * static_cast<int>(image.channels * image.channel_bytes) - size) & -size;
  const Ints nearest = {clamp(at.x, 0, last_x), clamp(at.y, 0, level.size[1] - 1), clamp(at.z, 0, level.size[2] - 1),
                        0};
  const bool moved = nearest.x != at.x || nearest.y != at.y || nearest.z != at.z;
  return last_x < 0 || (moved && clamps == 0) ? 0 : row_address(level, nearest) + nearest.x;
}

}  // extern "C"
