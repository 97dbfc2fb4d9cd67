#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// NVIDIA's fatbinary container. This reader needs no other library; see unpack.h and elf_file.h for the rest.
// Whatever is damaged throws ErrorKind::invalid_image.
namespace cuvee::fatbin {

enum class EntryKind : std::uint16_t { ptx = 1, cubin = 2, lto_ir = 8 };
enum class Compression : std::uint8_t { none, lz4, zstd };

struct Entry {
  EntryKind kind = EntryKind::ptx;  // or a value that has no name here
  int architecture = 0;             // 86 is sm_86
  bool architecture_specific = false;
  bool family_specific = false;
  Compression compression = Compression::none;
  std::string_view payload;  // as stored
  std::uint64_t unpacked_size = 0;

  // Such as sm_86 or sm_90a.
  std::string target_name() const;
};

bool is_fatbinary(std::string_view bytes);

// These two read no further than the first byte that differs, so `data` may point to a short string.
bool points_to_fatbinary(const void* data);
bool points_to_wrapper(const void* data);

// The whole fatbinary at `data`, by the size that its header claims.
std::string_view fatbinary_at(const void* data);

// The one that `bytes` start with.
std::string_view first_fatbinary(std::string_view bytes);

// What nvcc's start-up code registers.
struct Wrapper {
  std::string_view fatbinary;
  std::vector<std::string_view> objects;  // with -rdc=true: a fatbinary per object file, whose PTX must be linked
};
Wrapper read_wrapper(const void* data);

// The fatbinaries that lie one after another in `bytes`, as in an ELF section.
std::vector<std::string_view> split_fatbinaries(std::string_view bytes);

std::vector<Entry> read_entries(std::string_view fatbinary);

// A cubin that is a file of its own.
Entry cubin_entry(std::string_view cubin);

// The PTX that a GPU of this compute capability would run: the newest that is not newer. Libraries ship PTX for their
// newest architecture alone, so failing that it is the oldest. Null if there is no PTX.
const Entry* best_ptx(std::span<const Entry> entries, int compute_capability);

}  // namespace cuvee::fatbin
