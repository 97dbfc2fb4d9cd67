#include "fatbin/container.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "fatbin/layout.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

// Far above any real fatbinary. A header in memory has nothing else to be checked against.
constexpr std::uint64_t kMaxSize = std::uint64_t{16} << 30;

[[noreturn]] void damaged(std::string_view what) {
  fail(ErrorKind::invalid_image, "the fatbinary is damaged: {}.", what);
}

template <class T>
T load(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

bool points_to(const void* data, std::string_view magic) {
  return std::strncmp(static_cast<const char*>(data), magic.data(), magic.size()) == 0;
}

std::uint64_t claimed_size(const Header& header) {
  if (header.version != 1) {
    fail(ErrorKind::invalid_image, "the fatbinary has version {}, and cuvee reads only version 1.", header.version);
  }
  if (header.header_size < sizeof header || header.entries_size > kMaxSize)
    damaged("its header has an impossible size");
  return header.header_size + header.entries_size;
}

Entry take_entry(std::string_view& bytes) {
  if (bytes.size() < sizeof(EntryHeader)) damaged("an entry's header is cut short");
  const auto header = load<EntryHeader>(bytes.data());
  if (header.header_size < sizeof header || header.header_size > bytes.size() ||
      header.payload_size > bytes.size() - header.header_size) {
    damaged("an entry runs past its end");
  }
  Entry entry{
      .kind = static_cast<EntryKind>(header.kind),
      .architecture = static_cast<int>(std::min(header.architecture, 9999U)),
      .architecture_specific = (header.flags & kArchitectureSpecific) != 0,
      .family_specific = (header.flags & kFamilySpecific) != 0,
      .payload = bytes.substr(header.header_size, header.payload_size),
      .unpacked_size = header.payload_size,
  };
  if ((header.flags & (kLz4 | kZstd)) != 0) {
    if (header.compressed_size > header.payload_size) damaged("an entry's compressed data runs past its end");
    entry.compression = (header.flags & kZstd) != 0 ? Compression::zstd : Compression::lz4;
    entry.payload = entry.payload.substr(0, header.compressed_size);
    entry.unpacked_size = header.unpacked_size;
  }
  bytes.remove_prefix(header.header_size + header.payload_size);
  return entry;
}

}  // namespace

std::string Entry::target_name() const {
  return cuvee::format("sm_{}{}", architecture, architecture_specific ? "a" : family_specific ? "f" : "");
}

bool is_fatbinary(std::string_view bytes) { return bytes.starts_with(kMagic); }
bool points_to_fatbinary(const void* data) { return points_to(data, kMagic); }
bool points_to_wrapper(const void* data) { return points_to(data, kWrapperMagic); }

std::string_view fatbinary_at(const void* data) {
  if (data == nullptr || !points_to_fatbinary(data)) damaged("it does not start with its magic number");
  return {static_cast<const char*>(data), claimed_size(load<Header>(data))};
}

std::string_view first_fatbinary(std::string_view bytes) {
  if (!is_fatbinary(bytes)) damaged("it does not start with its magic number");
  if (bytes.size() < sizeof(Header)) damaged("its header is cut short");
  const std::uint64_t size = claimed_size(load<Header>(bytes.data()));
  if (size > bytes.size()) damaged(cuvee::format("it has {} of its {} bytes", bytes.size(), size));
  return bytes.substr(0, size);
}

Wrapper read_wrapper(const void* data) {
  const auto raw = load<RawWrapper>(data);
  if (raw.version != 1 && raw.version != 2) {
    fail(ErrorKind::invalid_image, "the fatbinary's wrapper has version {}, and cuvee reads 1 and 2.", raw.version);
  }
  Wrapper wrapper{.fatbinary = fatbinary_at(raw.fatbinary)};
  if (raw.version == 2 && raw.objects != nullptr) {
    for (const auto* object = raw.objects; *object != nullptr; ++object) {
      wrapper.objects.push_back(fatbinary_at(*object));
    }
  }
  return wrapper;
}

std::vector<std::string_view> split_fatbinaries(std::string_view bytes) {
  std::vector<std::string_view> found;
  // A linker pads each to its alignment with zeros.
  for (std::size_t start = 0; (start = bytes.find_first_not_of('\0', start)) != std::string_view::npos;) {
    found.push_back(first_fatbinary(bytes.substr(start)));
    start += found.back().size();
  }
  return found;
}

std::vector<Entry> read_entries(std::string_view fatbinary) {
  std::string_view rest = first_fatbinary(fatbinary);
  rest.remove_prefix(load<Header>(rest.data()).header_size);
  std::vector<Entry> entries;
  while (!rest.empty()) entries.push_back(take_entry(rest));
  return entries;
}

Entry cubin_entry(std::string_view cubin) {
  constexpr int kFirstNewAbi = 8;
  Elf64_Ehdr header{};
  cubin.copy(reinterpret_cast<char*>(&header), sizeof header);
  const unsigned flags = header.e_ident[EI_ABIVERSION] >= kFirstNewAbi ? header.e_flags >> 8 : header.e_flags;
  return {.kind = EntryKind::cubin,
          .architecture = static_cast<int>(flags & 0xff),
          .payload = cubin,
          .unpacked_size = cubin.size()};
}

const Entry* best_ptx(std::span<const Entry> entries, int compute_capability) {
  // PTX for one architecture or family comes last: it exists for the sake of instructions that only those chips have.
  const auto rank = [&](const Entry& entry) {
    return std::tuple(entry.architecture_specific, entry.family_specific, entry.architecture > compute_capability,
                      std::abs(entry.architecture - compute_capability));
  };
  const Entry* best = nullptr;
  for (const Entry& entry : entries) {
    if (entry.kind == EntryKind::ptx && (best == nullptr || rank(entry) < rank(*best))) best = &entry;
  }
  return best;
}

}  // namespace cuvee::fatbin
