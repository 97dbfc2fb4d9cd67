#pragma once

#include <cstddef>

#include "libcuda-impl/cuda_api.h"
#include "support/texture_abi.h"

namespace cuvee::driver {

struct TexelFormat {
  // Each throws for a format that CUDA or cuvee does not have.
  TexelFormat(CUarray_format format, unsigned channels);
  explicit TexelFormat(CUresourceViewFormat format);

  // Memory holds elements: texels, or square blocks of them.
  std::size_t size() const { return element_bytes; }
  bool compressed() const { return encoding >= abi::Encoding::bc1; }
  std::size_t elements_across(std::size_t texels) const { return compressed() ? (texels + 3) / 4 : texels; }

  CUarray_format format;
  abi::ChannelKind kind{};
  abi::Encoding encoding = abi::Encoding::plain;
  unsigned channels;
  unsigned channel_bytes = 0;  // if the encoding is plain
  unsigned element_bytes = 0;
  bool srgb = false;
};

}  // namespace cuvee::driver
