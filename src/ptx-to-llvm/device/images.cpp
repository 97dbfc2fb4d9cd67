// Texture sampling and surface addressing, by the formulas of CUDA's programming guide.
//
// The usual look-up is inside a plain image of one level. That is inlined, and as an image's fields are the same in all
// lanes, as a rule, what it does not use costs a scalar branch. All the rest is compiled once for a kernel, and called.

#include "ptx-to-llvm/device/texels.h"

namespace {

using cuvee::abi::AddressMode;
using cuvee::abi::Word;
using cuvee::texels::clamp;
using cuvee::texels::Floats;
using cuvee::texels::Image;
using cuvee::texels::Ints;
using cuvee::texels::Level;
using cuvee::texels::Texel;
namespace texels = cuvee::texels;

// In place of a number of axes.
constexpr int kCube = 0;

Image& image_of(Word handle) { return *reinterpret_cast<Image*>(handle); }

int last_level(Image& image) { return image.levels == 0 ? 0 : static_cast<int>(image.levels) - 1; }

int slice_of(Image& image, unsigned layer) {
  return static_cast<int>(image.layers == 0 ? 0 : layer < image.layers ? layer : image.layers - 1);
}

bool is_outside(int index, int size) { return static_cast<unsigned>(index) >= static_cast<unsigned>(size); }

[[clang::always_inline]] bool is_inside(Level& level, int axes, Ints at) {
  bool outside = false;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) outside |= is_outside(at[axis], level.size[axis]) && axis < axes;
  return !outside;
}

// The border is whatever this leaves outside.
[[clang::always_inline]] int apply_address_mode(AddressMode mode, int index, int size) {
  if (mode == AddressMode::border) return index;
  if (mode == AddressMode::clamp) return clamp(index, 0, size - 1);
  const int period = mode == AddressMode::mirror ? 2 * size : size;
  index %= period;
  if (index < 0) index += period;
  return index < size ? index : period - 1 - index;
}

// Faces come in the order +x, -x, +y, -y, +z, -z.
[[clang::always_inline]] int face_towards(Floats direction) {
  const Floats length = __builtin_elementwise_abs(direction);
  if (length.x > length.y && length.x > length.z) return direction.x < 0 ? 1 : 0;
  if (length.y > length.z) return direction.y < 0 ? 3 : 2;
  return direction.z < 0 ? 5 : 4;
}

// A vector along a face's own axes: right, down and outwards.
[[clang::always_inline]] Floats to_face(int face, Floats v) {
  const float sign = face % 2 == 0 ? 1 : -1;
  if (face < 2) return {-sign * v.z, -v.y, sign * v.x, 0};
  return face < 4 ? Floats{v.x, sign * v.z, sign * v.y, 0} : Floats{sign * v.x, -v.y, sign * v.z, 0};
}

[[clang::always_inline]] Floats from_face(int face, Floats v) {
  const float sign = face % 2 == 0 ? 1 : -1;
  if (face < 2) return {sign * v.z, -v.y, -sign * v.x, 0};
  return face < 4 ? Floats{v.x, sign * v.z, sign * v.y, 0} : Floats{sign * v.x, -v.y, sign * v.z, 0};
}

// Folds a texel just beyond a face's edge over that edge. Measured in half texels from the cube's centre, that is
// exact.
[[clang::always_inline]] Ints on_next_face(Ints at, int size) {
  const int face = at.z % 6;
  if (is_outside(at.x, size)) at.y = clamp(at.y, 0, size - 1);
  const auto half_texels = [&](int index) { return static_cast<float>(clamp(2 * index + 1 - size, -size, size)); };
  const auto last = static_cast<float>(size - 1);
  const Floats direction = from_face(face, Floats{half_texels(at.x), half_texels(at.y), last, 0});
  const int next = face_towards(direction);
  const Floats there = (to_face(next, direction) + last) / 2;
  return {static_cast<int>(there.x), static_cast<int>(there.y), at.z - face + next, 0};
}

// What a look-up asks for, in every level.
struct Place {
  int axes;  // those from here on are not filtered, and the third of them is `slice`
  int slice;
  bool seamless;
  Floats at;
  Ints offset;
};

[[clang::always_inline]] Place place_of(Image& image, int axes, unsigned layer, Floats at, Ints offset) {
  if (axes != kCube) return {axes, slice_of(image, layer), false, at, offset};
  const int face = face_towards(at);
  const Floats own = to_face(face, at);
  return {2, 6 * slice_of(image, layer) + face, image.seamless != 0, (own / own.z + 1) / 2, 0};
}

// A place in one level: the first texel along each axis, and the weight of the one after it.
struct Footprint {
  Ints first;
  Floats weight;

  // A bit of `corner` says whether to take the second texel along that axis.
  [[clang::always_inline]] Ints texel(int corner) const { return first + (corner >> Ints{0, 1, 2, 3} & 1); }

  [[clang::always_inline]] float weight_of(int corner) const {
    float product = 1;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) product *= (corner >> axis & 1) != 0 ? weight[axis] : 1 - weight[axis];
    return product;
  }
};

// Weights have eight bits after the point.
float quantize(float weight) { return __builtin_rintf(weight * 256) / 256; }

[[clang::always_inline]] Footprint locate(Image& image, Level& level, const Place& place, bool linear) {
  constexpr float kFarthest = 1 << 30;
  Footprint footprint{{0, 0, place.slice, 0}, 0};
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    if (axis >= place.axes) break;
    const int scale = level.size[axis];
    const float scaled = place.at[axis] * static_cast<float>(image.normalized_coordinates != 0 ? scale : 1);
    const float at = __builtin_fminf(__builtin_fmaxf(scaled - (linear ? 0.5F : 0), -kFarthest), kFarthest);
    const float first = __builtin_floorf(at);
    footprint.first[axis] = static_cast<int>(first) + place.offset[axis];
    footprint.weight[axis] = linear ? quantize(at - first) : 0;
  }
  return footprint;
}

[[clang::always_inline]] Texel read_addressed(Image& image, Level& level, const Place& place, Ints at) {
  if (!is_inside(level, place.axes, at)) [[unlikely]] {
    if (place.seamless) at = on_next_face(at, level.size[0]);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < place.axes) at[axis] = apply_address_mode(image.address_mode[axis], at[axis], level.size[axis]);
    }
    if (!is_inside(level, place.axes, at)) return {image.border[0], image.border[1], image.border[2], image.border[3]};
  }
  return texels::read(image, level, at);
}

// Three faces meet at a cube's corner. Their texels share the weight of the fourth, which is not there.
[[clang::always_inline]] float seamless_weight(Level& level, const Footprint& footprint, int corner) {
  const int size = level.size[0];
  const int missing = (footprint.first.x < 0 ? 0 : 1) + (footprint.first.y < 0 ? 0 : 2);
  const Ints at = footprint.texel(missing);
  if (!is_outside(at.x, size) || !is_outside(at.y, size)) return footprint.weight_of(corner);
  return corner == missing ? 0 : footprint.weight_of(corner) + footprint.weight_of(missing) * (1 / 3.0F);
}

// A texel with all the weight stays as it is, and one with none is left out, which keeps integers and infinities whole.
[[clang::always_inline]] Floats add_texel(Floats sum, float weight, Texel texel) {
  const Floats value = __builtin_bit_cast(Floats, texel);
  return weight == 1 ? value : weight == 0 ? sum : sum + weight * value;
}

[[clang::noinline]] Texel sample_anywhere(Word handle, int axes, unsigned layer, Floats at, Ints offset, float detail) {
  Image& image = image_of(handle);
  const Place place = place_of(image, axes, layer, at, offset);
  const bool linear = image.linear_filter != 0;
  int first_level = 0;
  float level_weight = 0;
  if (image.levels > 1) {
    detail = clamp(clamp(detail + image.level_bias, image.min_level, image.max_level), 0.0F,
                   static_cast<float>(last_level(image)));
    const bool between_levels = image.linear_between_levels != 0;
    first_level = static_cast<int>(between_levels ? detail : detail + 0.5F);
    level_weight = between_levels ? quantize(detail - static_cast<float>(first_level)) : 0;
  }

  Floats sum = 0;
#pragma nounroll
  for (int step = 0; step < (level_weight == 0 ? 1 : 2); ++step) {
    Level& level = image.level[first_level + step];
    const Footprint footprint = locate(image, level, place, linear);
#pragma nounroll
    for (int corner = 0; corner < (linear ? 1 << place.axes : 1); ++corner) {
      const float weight = (step == 0 ? 1 - level_weight : level_weight) *
                           (place.seamless ? seamless_weight(level, footprint, corner) : footprint.weight_of(corner));
      if (weight != 0) sum = add_texel(sum, weight, read_addressed(image, level, place, footprint.texel(corner)));
    }
  }
  return __builtin_bit_cast(Texel, sum);
}

[[clang::noinline]] Texel fetch_encoded(Word handle, int level, Ints at) {
  return texels::read(image_of(handle), image_of(handle).level[level], at);
}

}  // namespace

extern "C" {

Texel cuvee_texture_sample(Word handle, int axes, unsigned layer, Floats at, Ints offset, float detail) {
  Image& image = image_of(handle);
  Level& level = image.level[0];
  const Place place = place_of(image, axes, layer, at, offset);
  const bool linear = image.linear_filter != 0;
  const int last_corner = linear ? (1 << place.axes) - 1 : 0;
  const Footprint footprint = locate(image, level, place, linear);
  bool is_usual = image.levels <= 1;
  is_usual &= texels::is_plain(image);
  is_usual &= is_inside(level, place.axes, footprint.first);
  is_usual &= is_inside(level, place.axes, footprint.texel(last_corner));
  if (!is_usual) [[unlikely]] {
    return sample_anywhere(handle, axes, layer, at, offset, detail);
  }
  Floats sum = 0;
#pragma nounroll
  for (int corner = 0; corner <= last_corner; ++corner)
    sum = add_texel(sum, footprint.weight_of(corner), texels::read_plain(image, level, footprint.texel(corner)));
  return __builtin_bit_cast(Texel, sum);
}

// The level of detail for the change of the coordinates along a pixel's two sides.
float cuvee_texture_detail(Word handle, int axes, Floats at, Floats along_x, Floats along_y) {
  Image& image = image_of(handle);
  Level& base = image.level[0];
  const Floats size = texels::to_floats(Ints{base.size[0], base.size[1], base.size[2], 0});
  const auto squared_length = [&](Floats change) __attribute__((always_inline)) {
    if (axes == kCube) {
      // The derivative of the projection.
      const int face = face_towards(at);
      const Floats own = to_face(face, at), own_change = to_face(face, change);
      change = (own_change * own.z - own * own_change.z) / (2 * own.z * own.z);
      change.z = 0;
    }
    if (image.normalized_coordinates != 0) change *= size;
    return change.x * change.x + change.y * change.y + change.z * change.z;
  };
  return __builtin_amdgcn_logf(__builtin_fmaxf(squared_length(along_x), squared_length(along_y))) / 2;
}

// One channel of the four texels that a linear filter would use, anticlockwise from the lower left.
[[clang::noinline]] Texel cuvee_texture_gather(Word handle, int axes, unsigned layer, Floats at, Ints offset,
                                               int channel) {
  Image& image = image_of(handle);
  const Place place = place_of(image, axes, layer, at, offset);
  const Footprint footprint = locate(image, image.level[0], place, true);
  Texel gathered = 0;
#pragma nounroll
  for (int index = 0; index < 4; ++index) {
    constexpr int kCorners = 0x0132;
    gathered[index] = read_addressed(image, image.level[0], place, footprint.texel(kCorners >> 4 * index & 3))[channel];
  }
  return gathered;
}

// With whole coordinates there is no filter, and outside the image there are zeros.
Texel cuvee_texture_fetch(Word handle, int axes, unsigned layer, Ints at, Ints offset, int detail) {
  Image& image = image_of(handle);
  detail = clamp(detail, 0, last_level(image));
  Level& level = image.level[detail];
  at += offset;
  if (axes < 3) at.z = slice_of(image, layer);
  if (!is_inside(level, axes, at)) return 0;
  return texels::is_plain(image) ? texels::read_plain(image, level, at) : fetch_encoded(handle, detail, at);
}

// Of `size` bytes, or of a texel if that is zero. x counts in bytes or in such pieces. Zero if the bytes are outside
// and not to be clamped.
Word cuvee_surface_address(Word handle, Ints at, int size, int x_in_bytes, int clamps) {
  Image& image = image_of(handle);
  Level& level = image.level[0];
  if (size == 0) size = static_cast<int>(image.element_bytes);
  const int shift = x_in_bytes != 0 ? 0 : __builtin_ctz(size);
  const int last_x = ((level.size[0] * static_cast<int>(image.element_bytes) - size) & -size) >> shift;
  const Ints nearest = {clamp(at.x, 0, last_x), clamp(at.y, 0, level.size[1] - 1), clamp(at.z, 0, level.size[2] - 1),
                        0};
  const bool moved = nearest.x != at.x || nearest.y != at.y || nearest.z != at.z;
  if (last_x < 0 || (moved && clamps == 0)) return 0;
  return texels::row_address(level, nearest.y, nearest.z) + (nearest.x << shift);
}

[[clang::noinline]] void cuvee_surface_store(Word handle, Word address, Texel texel) {
  texels::write(image_of(handle), address, texel);
}

}  // extern "C"
