#include "fatbin/unpack.h"

#include <lz4.h>
#include <zstd.h>

#include "support/error.h"

namespace cuvee::fatbin {
namespace {

[[noreturn]] void damaged(std::string_view format) {
  fail(ErrorKind::invalid_image, "the fatbinary is damaged: an entry's {} data does not unpack to its stated size.",
       format);
}

std::string unpack_lz4(std::string_view payload, std::uint64_t size) {
  constexpr std::uint64_t kMaxRatio = 255;
  if (size > payload.size() * kMaxRatio) damaged("LZ4");
  std::string bytes(size, '\0');
  const int written =
      LZ4_decompress_safe(payload.data(), bytes.data(), static_cast<int>(payload.size()), static_cast<int>(size));
  if (written != static_cast<int>(size)) damaged("LZ4");
  return bytes;
}

std::string unpack_zstd(std::string_view payload, std::uint64_t size) {
  constexpr std::uint64_t kMaxRatio = ZSTD_BLOCKSIZE_MAX / 4;  // a block has a header of three bytes, and one to repeat
  if (size > payload.size() * kMaxRatio) damaged("zstd");
  if (ZSTD_isError(ZSTD_findFrameCompressedSize(payload.data(), payload.size())) != 0) damaged("zstd");
  const auto frame_size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (frame_size != ZSTD_CONTENTSIZE_UNKNOWN && frame_size != size) damaged("zstd");
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), payload.data(), payload.size()) != size) damaged("zstd");
  return bytes;
}

}  // namespace

std::string unpack(std::string_view payload, Compression compression, std::uint64_t unpacked_size) {
  if (unpacked_size > kMaxUnpackedSize || payload.size() > kMaxUnpackedSize) {
    fail(ErrorKind::invalid_image, "the module claims to have {} bytes, and cuvee's limit is {}.",
         std::max<std::uint64_t>(unpacked_size, payload.size()), kMaxUnpackedSize);
  }
  switch (compression) {
    case Compression::none: return std::string(payload);
    case Compression::lz4: return unpack_lz4(payload, unpacked_size);
    case Compression::zstd: return unpack_zstd(payload, unpacked_size);
  }
  fail(ErrorKind::invalid_image, "the module is compressed in a way that cuvee does not know.");
}

std::string unpack_text(std::string_view payload, Compression compression, std::uint64_t unpacked_size) {
  std::string text = unpack(payload, compression, unpacked_size);
  text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace cuvee::fatbin
