// Texels in memory, to and from the four words that a kernel sees. A channel that the format lacks reads as zero.
#pragma once

#include "support/texture_abi.h"

namespace cuvee::texels {

using abi::ChannelKind;
using abi::Encoding;
using abi::Word;
using Image = const abi::Image [[clang::address_space(4)]];
using Level = const abi::ImageLevel [[clang::address_space(4)]];

using Texel = unsigned [[clang::ext_vector_type(4)]];
using Floats = float [[clang::ext_vector_type(4)]];
using Ints = int [[clang::ext_vector_type(4)]];

template <class T>
using Global = T [[clang::address_space(1)]];

template <class T>
Global<T>& at_address(Word address) {
  return *reinterpret_cast<Global<T>*>(address);
}

template <class T>
T clamp(T value, T low, T high) {
  return value >= low ? (value <= high ? value : high) : low;
}

template <class Vector>
Floats to_floats(Vector values) {
  return __builtin_convertvector(values, Floats);
}

inline Texel bits_of(Floats values) { return __builtin_bit_cast(Texel, values); }

// Small elements come out of the aligned word that holds them.
[[clang::always_inline]] inline Texel load_element(Image& image, Word address) {
  using Pair = unsigned [[clang::ext_vector_type(2)]];
  const unsigned bytes = image.element_bytes;
  Texel words = 0;
  words.x = at_address<unsigned>(address & ~Word{3}) >> 8 * (address & 3) & (bytes >= 4 ? ~0U : (1U << 8 * bytes) - 1);
  if (bytes > 4) words.y = at_address<unsigned>(address + 4);
  if (bytes > 8) words.zw = at_address<Pair>(address + 8);
  return words;
}

// One step of refinement makes the quotient of such small integers the nearest float.
[[clang::always_inline]] inline Floats divide(Floats numerator, Floats denominator, Floats reciprocal) {
  const Floats estimate = numerator * reciprocal;
  return __builtin_elementwise_fma(__builtin_elementwise_fma(-estimate, denominator, numerator), reciprocal, estimate);
}

[[clang::always_inline]] inline Floats fraction_of(Floats numerator, Floats denominator) {
  return divide(numerator, denominator, 1 / denominator);
}

[[clang::always_inline]] inline Texel unpack_narrow(Image& image, Texel words) {
  using Halves = _Float16 [[clang::ext_vector_type(4)]];
  using Shorts = unsigned short [[clang::ext_vector_type(4)]];
  const bool bytes = image.channel_bytes == 1;
  const unsigned bits = 8 * image.channel_bytes;
  const unsigned upper = bytes ? words.x >> 16 : words.y;
  const Texel raw = Texel{words.x, words.x >> bits, upper, upper >> bits} & ((1U << bits) - 1);
  if (image.kind == ChannelKind::floating)
    return bits_of(to_floats(__builtin_bit_cast(Halves, __builtin_convertvector(raw, Shorts))));
  const bool is_signed = image.kind == ChannelKind::signed_int || image.kind == ChannelKind::signed_normalized;
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  const Ints whole = (__builtin_bit_cast(Ints, raw) ^ sign) - sign;
  if (image.highest == 0) return __builtin_bit_cast(Texel, whole);
  return bits_of(__builtin_elementwise_max(divide(to_floats(whole), image.highest, image.step), Floats(-1)));
}

// Two colours of 5, 6 and 5 bits, and two bits for each texel. Only BC1 has the second mode, with a transparent black.
[[clang::always_inline]] inline Floats colour_in_block(unsigned ends, unsigned choices, int texel, bool is_bc1) {
  const unsigned first = ends & 0xffff, second = ends >> 16, choice = choices >> 2 * texel & 3;
  const bool has_thirds = !is_bc1 || first > second;
  if (choice == 3 && !has_thirds) return 0;
  const auto channels = [](unsigned end) { return to_floats(Texel{end >> 11, end >> 5 & 63, end & 31, 1}); };
  const auto sixths = static_cast<float>((has_thirds ? 0x4260 : 0x0360) >> 4 * choice & 15);
  return fraction_of(channels(first) * (6 - sixths) + channels(second) * sixths, Floats{31, 63, 31, 1} * 6);
}

// Two ends of a byte each, and three bits for each texel.
[[clang::always_inline]] inline float channel_in_block(unsigned low, unsigned high, int texel, bool is_signed) {
  const int choice = static_cast<int>((Word{high} << 32 | low) >> (16 + 3 * texel) & 7);
  const int sign = is_signed ? 0x80 : 0;
  const int first = (static_cast<int>(low & 0xff) ^ sign) - sign;
  const int second = (static_cast<int>(low >> 8 & 0xff) ^ sign) - sign;
  const int steps = first > second ? 7 : 5;
  if (choice > steps) return choice == 7 ? 1 : is_signed ? -1 : 0;
  const int step = choice == 0 ? 0 : choice == 1 ? steps : choice - 1;
  const int sum = (first + (first == -128)) * (steps - step) + (second + (second == -128)) * step;
  return static_cast<float>(sum) / static_cast<float>(steps * (is_signed ? 127 : 255));
}

// `texel` counts along the rows of a block.
[[clang::always_inline]] inline Floats decode(Image& image, Texel words, int texel) {
  const Encoding encoding = image.encoding;
  if (encoding == Encoding::rgb10_a2)
    return fraction_of(to_floats(words.xxxx >> Texel{0, 10, 20, 30} & 1023), Floats{1023, 1023, 1023, 3});
  const bool is_bc1 = encoding == Encoding::bc1;
  Floats value = 0;
  if (encoding <= Encoding::bc3)
    value = colour_in_block(is_bc1 ? words.x : words.z, is_bc1 ? words.y : words.w, texel, is_bc1);
  if (encoding == Encoding::bc2)
    value.w = fraction_of(static_cast<float>((texel < 8 ? words.x : words.y) >> 4 * (texel & 7) & 15), 15).x;
  if (encoding < Encoding::bc3) return value;
  const bool is_signed = image.kind == ChannelKind::signed_normalized;
  const float first = channel_in_block(words.x, words.y, texel, is_signed);
  if (encoding == Encoding::bc3) return {value.x, value.y, value.z, first};
  return {first, encoding == Encoding::bc5 ? channel_in_block(words.z, words.w, texel, is_signed) : 0, 0, 0};
}

[[clang::always_inline]] inline float from_srgb(float value) {
  return value <= 0.04045F ? value * (1 / 12.92F)
                           : __builtin_amdgcn_exp2f(2.4F * __builtin_amdgcn_logf((value + 0.055F) * (1 / 1.055F)));
}

[[clang::always_inline]] inline Word row_address(Level& level, unsigned y, unsigned z) {
  return level.address + y * level.pitch + z * level.slice_pitch;
}

// An element as it is stored, which for channels of 32 bits is the texel.
[[clang::always_inline]] inline Texel read_words(Image& image, Level& level, Ints at) {
  return load_element(image, row_address(level, at.y, at.z) + Word{static_cast<unsigned>(at.x)} * image.element_bytes);
}

inline bool is_plain(Image& image) { return (static_cast<unsigned>(image.encoding) | image.srgb) == 0; }

[[clang::always_inline]] inline Texel read_plain(Image& image, Level& level, Ints at) {
  const Texel words = read_words(image, level, at);
  return image.channel_bytes == 4 ? words : unpack_narrow(image, words);
}

[[clang::always_inline]] inline Texel read(Image& image, Level& level, Ints at) {
  const int shift = image.encoding >= Encoding::bc1 ? 2 : 0;
  const Texel words = read_words(image, level, Ints{at.x >> shift, at.y >> shift, at.z, 0});
  if (image.channel_bytes == 4) return words;
  const Texel texel = image.encoding == Encoding::plain ? unpack_narrow(image, words)
                                                        : bits_of(decode(image, words, (at.x & 3) + 4 * (at.y & 3)));
  if (image.srgb == 0) return texel;
  const Floats encoded = __builtin_bit_cast(Floats, texel);
  return bits_of(Floats{from_srgb(encoded.x), from_srgb(encoded.y), from_srgb(encoded.z), encoded.w});
}

// What does not fit saturates, and a NaN is a fraction of zero.
inline unsigned narrow(ChannelKind kind, unsigned word, int bits) {
  const unsigned mask = (1U << bits) - 1;
  const int highest = static_cast<int>(kind == ChannelKind::unsigned_normalized ? mask : mask / 2);
  const float real = __builtin_bit_cast(float, word);
  switch (kind) {
    case ChannelKind::unsigned_int: return word < mask ? word : mask;
    case ChannelKind::signed_int: return clamp(static_cast<int>(word), -highest - 1, highest) & mask;
    case ChannelKind::floating: return __builtin_bit_cast(unsigned short, static_cast<_Float16>(real));
    default: break;
  }
  const float fraction =
      __builtin_isnan(real) ? 0 : clamp(real, kind == ChannelKind::signed_normalized ? -1.0F : 0, 1.0F);
  return static_cast<int>(__builtin_rintf(fraction * static_cast<float>(highest))) & mask;
}

// No surface is compressed.
inline void write(Image& image, Word address, Texel texel) {
  if (image.channel_bytes != 4) {
    const bool has_equal_channels = image.encoding == Encoding::plain;
    const int bits = has_equal_channels ? 8 * static_cast<int>(image.channel_bytes) : 10;
    Word packed = 0;
#pragma nounroll
    for (int channel = 0; channel < 4; ++channel)
      packed |= Word{narrow(image.kind, texel[channel], has_equal_channels || channel < 3 ? bits : 2)}
                << bits * channel;
    texel = {static_cast<unsigned>(packed), static_cast<unsigned>(packed >> 32), 0, 0};
  }
  switch (image.element_bytes) {
    case 1: at_address<unsigned char>(address) = static_cast<unsigned char>(texel.x); break;
    case 2: at_address<unsigned short>(address) = static_cast<unsigned short>(texel.x); break;
    case 4: at_address<unsigned>(address) = texel.x; break;
    case 8: at_address<Word>(address) = Word{texel.y} << 32 | texel.x; break;
    default: at_address<Texel>(address) = texel;
  }
}

}  // namespace cuvee::texels
