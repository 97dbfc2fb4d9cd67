#pragma once

#include "support/device_abi.h"

// A texture or surface object is the device address of an Image. Kernels sample it in software, from plain memory, so
// that weights are CUDA's and GPUs without image hardware work too.
namespace cuvee::abi {

enum class ChannelKind : unsigned { unsigned_int, signed_int, floating, unsigned_normalized, signed_normalized };

// Numbered as in cuda.h.
enum class AddressMode : unsigned { wrap, clamp, mirror, border };

// Layers and the faces of a cube are slices.
struct ImageLevel {
  Word address;
  Word pitch;
  Word slice_pitch;
  int size[3];  // in texels, each at least 1
};

constexpr unsigned kMaxImageLevels = 18;

// Every field is a whole word, so that scalar loads can read it.
struct Image {
  ChannelKind kind;
  unsigned channel_bytes;
  unsigned channels;
  unsigned format;  // the CUarray_format, which txq and suq report
  unsigned layers;  // 0 if it is not layered
  unsigned levels;  // 0 if it is not mipmapped
  unsigned srgb;
  unsigned normalized_coordinates;
  unsigned linear_filter;
  unsigned linear_between_levels;
  AddressMode address_mode[3];
  unsigned border[4];  // bits of the type that a fetch returns
  float level_bias, min_level, max_level;
  ImageLevel level[kMaxImageLevels];
};

}  // namespace cuvee::abi
