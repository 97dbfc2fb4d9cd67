#pragma once

#include <cstdint>
#include <string_view>

// A fatbinary's bytes, for its reader and its writer.
namespace cuvee::fatbin {

inline constexpr std::string_view kMagic = "\x50\xED\x55\xBA";
inline constexpr std::string_view kWrapperMagic = "\xB1\x43\x62\x46";

inline constexpr std::uint64_t kFor64BitLinux = 0x11;
inline constexpr std::uint64_t kLz4 = 0x2000;
inline constexpr std::uint64_t kZstd = 0x8000;
inline constexpr std::uint64_t kArchitectureSpecific = 0x100000;
inline constexpr std::uint64_t kFamilySpecific = 0x200000;

struct RawWrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const void* fatbinary;
  const void* const* objects;  // in version 2, ended by null
};

struct Header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t entries_size;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t payload_size;  // with padding
  std::uint32_t compressed_size;
  std::uint32_t options_offset;
  std::uint16_t minor, major;
  std::uint32_t architecture;
  std::uint32_t name_offset, name_size;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_size;
};

}  // namespace cuvee::fatbin
