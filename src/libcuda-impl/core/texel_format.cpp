#include "libcuda-impl/core/texel_format.h"

#include <algorithm>

#include "libcuda-impl/core/failure.h"
#include "support/error.h"

namespace cuvee::driver {
namespace {

using enum abi::ChannelKind;
using enum abi::Encoding;

// The normalised formats come in threes, of one, two and four channels.
struct FormatRow {
  int first, last;
  abi::ChannelKind kind;
  unsigned channel_bytes;
};
constexpr FormatRow kFormats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT8, unsigned_int, 1},
    {CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT16, unsigned_int, 2},
    {CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_UNSIGNED_INT32, unsigned_int, 4},
    {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8, signed_int, 1},
    {CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, signed_int, 2},
    {CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, signed_int, 4},
    {CU_AD_FORMAT_HALF, CU_AD_FORMAT_HALF, floating, 2},
    {CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_FLOAT, floating, 4},
    {CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4, unsigned_normalized, 1},
    {CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4, unsigned_normalized, 2},
    {CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4, signed_normalized, 1},
    {CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4, signed_normalized, 2},
};

struct EncodedRow {
  CUarray_format format;
  abi::Encoding encoding;
  unsigned channels, element_bytes;
  abi::ChannelKind kind = unsigned_normalized;
  bool srgb = false;
};
constexpr EncodedRow kEncodedFormats[] = {
    {CU_AD_FORMAT_UNORM_INT_101010_2, rgb10_a2, 4, 4},
    {CU_AD_FORMAT_BC1_UNORM, bc1, 4, 8},
    {CU_AD_FORMAT_BC1_UNORM_SRGB, bc1, 4, 8, unsigned_normalized, true},
    {CU_AD_FORMAT_BC2_UNORM, bc2, 4, 16},
    {CU_AD_FORMAT_BC2_UNORM_SRGB, bc2, 4, 16, unsigned_normalized, true},
    {CU_AD_FORMAT_BC3_UNORM, bc3, 4, 16},
    {CU_AD_FORMAT_BC3_UNORM_SRGB, bc3, 4, 16, unsigned_normalized, true},
    {CU_AD_FORMAT_BC4_UNORM, bc4, 1, 8},
    {CU_AD_FORMAT_BC4_SNORM, bc4, 1, 8, signed_normalized},
    {CU_AD_FORMAT_BC5_UNORM, bc5, 2, 16},
    {CU_AD_FORMAT_BC5_SNORM, bc5, 2, 16, signed_normalized},
};

TexelFormat viewed_as(CUresourceViewFormat format) {
  // These come in threes, of one, two and four channels. The compressed ones follow.
  constexpr CUarray_format kPlain[] = {
      CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
      CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  constexpr CUarray_format kCompressed[] = {CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM,
                                            CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, CU_AD_FORMAT_BC5_UNORM,
                                            CU_AD_FORMAT_BC5_SNORM, CU_AD_FORMAT_BC6H_UF16, CU_AD_FORMAT_BC6H_SF16,
                                            CU_AD_FORMAT_BC7_UNORM};
  require(format > CU_RES_VIEW_FORMAT_NONE && format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
  if (format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1) return {kCompressed[format - CU_RES_VIEW_FORMAT_UNSIGNED_BC1], 0};
  return {kPlain[(format - 1) / 3], 1U << (format - 1) % 3};
}

}  // namespace

TexelFormat::TexelFormat(CUarray_format format, unsigned channels) : format(format), channels(channels) {
  if (const auto* row = std::ranges::find(kEncodedFormats, format, &EncodedRow::format);
      row != std::end(kEncodedFormats)) {
    kind = row->kind;
    encoding = row->encoding;
    this->channels = row->channels;
    element_bytes = row->element_bytes;
    srgb = row->srgb;
    return;
  }
  const auto* row =
      std::ranges::find_if(kFormats, [&](const FormatRow& row) { return format >= row.first && format <= row.last; });
  if (row == std::end(kFormats)) {
    require(format >= CU_AD_FORMAT_BC6H_UF16 && format <= CU_AD_FORMAT_YUV444_16bit_SemiPlanar);
    fail(ErrorKind::unsupported, "cuvee cannot read texels in BC6H, BC7 or video formats ({:#x})",
         static_cast<int>(format));
  }
  kind = row->kind;
  channel_bytes = row->channel_bytes;
  if (row->last != row->first) this->channels = 1U << (format - row->first);
  require(this->channels == 1 || this->channels == 2 || this->channels == 4);
  element_bytes = channel_bytes * this->channels;
}

TexelFormat::TexelFormat(CUresourceViewFormat format) : TexelFormat(viewed_as(format)) {}

}  // namespace cuvee::driver
