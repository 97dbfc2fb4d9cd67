#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fatbin/container.h"

namespace cuvee::fatbin {

// The largest module of NVIDIA's libraries has 30 MB.
inline constexpr std::uint64_t kMaxUnpackedSize = std::uint64_t{1} << 30;

// An entry's contents. Throws ErrorKind::invalid_image.
std::string unpack(std::string_view payload, Compression compression, std::uint64_t unpacked_size);

// The same, without the NULs that end and pad text.
std::string unpack_text(std::string_view payload, Compression compression, std::uint64_t unpacked_size);

}  // namespace cuvee::fatbin
