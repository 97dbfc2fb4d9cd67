#pragma once

#include "support/device_abi.h"

// A texture or surface object is the device address of an Image. Kernels sample it in software, from plain memory, so
// that weights are CUDA's and GPUs without image hardware work too.
namespace cuvee::abi {

enum class ChannelKind : unsigned { unsigned_int, signed_int, floating, unsigned_normalized, signed_normalized };

// How a texel is stored. The bc kinds hold four by four texels in a block, as Direct3D defines them.
enum class Encoding : unsigned { plain, rgb10_a2, bc1, bc2, bc3, bc4, bc5 };

// Numbered as in cuda.h.
enum class AddressMode : unsigned { wrap, clamp, mirror, border };

// Layers and the faces of a cube are slices.
struct ImageLevel {
  Word address;
  Word pitch;  // of a row of texels, or of blocks
  Word slice_pitch;
  int size[3];  // in texels, each at least 1
};

constexpr unsigned kMaxImageLevels = 18;

// Every field is a whole word, so that scalar loads can read it.
struct Image {
  ChannelKind kind;
  Encoding encoding;
  unsigned element_bytes;  // of a texel, or of a block
  unsigned channel_bytes;  // if the encoding is plain
  float highest, step;     // of a plain channel that is read as a fraction: what stands for 1, and its reciprocal
  unsigned format;         // the CUarray_format, which txq and suq report
  unsigned layers;         // 0 if it is not layered
  unsigned levels;         // 0 if it is not mipmapped
  unsigned srgb;
  unsigned normalized_coordinates;
  unsigned linear_filter;
  unsigned linear_between_levels;
  unsigned seamless;  // a cube's filter reaches into the next face
  AddressMode address_mode[3];
  unsigned border[4];  // bits of the type that a fetch returns
  float level_bias, min_level, max_level;
  ImageLevel level[kMaxImageLevels];
};

}  // namespace cuvee::abi
