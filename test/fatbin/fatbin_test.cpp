#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cstring>
#include <map>
#include <random>

#include "fatbin/container.h"
#include "fatbin/elf_file.h"
#include "fatbin/unpack.h"
#include "support/helpers.h"

namespace cuvee::fatbin {
namespace {

using Catch::Matchers::ContainsSubstring;
using test::built_file;
using test::error_of;
using TextByTarget = std::multimap<std::string, std::string>;

// cuobjdump writes files such as plain.2.sm_86.ptx.
TextByTarget ptx_by_cuobjdump(const std::filesystem::path& file) {
  const test::ScratchFolder folder;
  const std::string command =
      cuvee::format("cd '{}' && '{}' -xptx all '{}' >/dev/null", folder.path().string(), CUOBJDUMP, file.string());
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  TextByTarget texts;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    texts.emplace(entry.path().stem().extension().string().substr(1), read_file(entry.path()));
  }
  REQUIRE(!texts.empty());
  return texts;
}

TextByTarget ptx_by_cuvee(const std::vector<std::string_view>& fatbinaries) {
  TextByTarget texts;
  for (const std::string_view fatbinary : fatbinaries) {
    for (const Entry& entry : read_entries(fatbinary)) {
      if (entry.kind != EntryKind::ptx) continue;
      texts.emplace(entry.target_name(), unpack_text(entry.payload, entry.compression, entry.unpacked_size));
    }
  }
  return texts;
}

std::string sample(std::string_view name) { return read_file(built_file("fatbin") / name); }

}  // namespace

TEST_CASE("plain, LZ4 and zstd entries unpack to what cuobjdump extracts") {
  const auto [name, compression] = GENERATE(table<std::string, Compression>(
      {{"plain.fatbin", Compression::none}, {"lz4.fatbin", Compression::lz4}, {"zstd.fatbin", Compression::zstd}}));
  CAPTURE(name);
  const std::string bytes = sample(name);
  const std::vector<Entry> entries = read_entries(bytes);
  CHECK(best_ptx(entries, 86)->compression == compression);
  CHECK(ptx_by_cuvee({bytes}) == ptx_by_cuobjdump(built_file("fatbin") / name));
  CHECK(fatbinary_at(bytes.data()).size() == bytes.size());
}

TEST_CASE("a library's PTX is what cuobjdump extracts") {
  const std::filesystem::path library = built_file("fatbin/libsample.so");
  CHECK(ptx_by_cuvee(ElfFile(library).fatbinaries()) == ptx_by_cuobjdump(library));
}

TEST_CASE("the best PTX is the newest that the GPU could run, or else the oldest") {
  const auto [capability, expected] = GENERATE(table<int, std::string>(
      {{75, "sm_80"}, {80, "sm_80"}, {86, "sm_86"}, {89, "sm_86"}, {90, "sm_86"}, {120, "sm_120"}, {130, "sm_120"}}));
  const std::string bytes = sample("zstd.fatbin");
  const std::vector<Entry> entries = read_entries(bytes);
  CHECK(best_ptx(entries, capability)->target_name() == expected);
}

TEST_CASE("PTX for one architecture alone is taken when there is no other") {
  const std::string bytes = sample("zstd.fatbin");
  std::vector<Entry> entries = read_entries(bytes);
  std::erase_if(entries, [](const Entry& entry) { return entry.kind == EntryKind::ptx && entry.architecture != 90; });
  CHECK(best_ptx(entries, 86)->target_name() == "sm_90a");
}

TEST_CASE("a fatbinary of machine code has no best PTX") {
  const std::string bytes = sample("no-ptx.fatbin");
  const std::vector<Entry> entries = read_entries(bytes);
  CHECK(entries.size() == 2);
  CHECK(best_ptx(entries, 86) == nullptr);
}

TEST_CASE("fatbinaries that follow each other are told apart across padding") {
  const std::string first = sample("lz4.fatbin");
  const std::string second = sample("no-ptx.fatbin");
  const std::string section = first + std::string(8, '\0') + second + std::string(3, '\0');
  CHECK(split_fatbinaries(section) == std::vector<std::string_view>{first, second});
}

TEST_CASE("a fatbinary that is cut short anywhere is refused") {
  const std::string bytes = sample("zstd.fatbin");
  for (std::size_t size = 0; size < bytes.size(); size += size < 100 ? 1 : 97) {
    REQUIRE(error_of([&] { read_entries(bytes.substr(0, size)); }).kind() == ErrorKind::invalid_image);
  }
}

TEST_CASE("a damaged fatbinary is refused or read within its bounds") {
  const std::string original = sample(GENERATE("plain.fatbin", "lz4.fatbin", "zstd.fatbin"));
  std::vector<std::size_t> header_ends;
  for (const Entry& entry : read_entries(original)) header_ends.push_back(entry.payload.data() - original.data());

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = original;
    const std::size_t near_header = header_ends[random() % header_ends.size()] + 20 - random() % 100;
    bytes.at(near_header) = static_cast<char>(random());
    try {
      for (const Entry& entry : read_entries(bytes)) {
        REQUIRE(entry.payload.data() + entry.payload.size() <= bytes.data() + bytes.size());
        const std::string contents = unpack(entry.payload, entry.compression, entry.unpacked_size);
        REQUIRE(contents.size() == entry.unpacked_size);
      }
    } catch (const Error& error) {
      REQUIRE(error.kind() == ErrorKind::invalid_image);
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("an entry that claims a wrong size is refused") {
  const std::string bytes = sample(GENERATE("lz4.fatbin", "zstd.fatbin"));
  const std::vector<Entry> entries = read_entries(bytes);
  const Entry& entry = *best_ptx(entries, 86);
  for (const std::uint64_t size : {entry.unpacked_size - 1, entry.unpacked_size + 1, kMaxUnpackedSize, 1UL << 40}) {
    CHECK(error_of([&] { unpack(entry.payload, entry.compression, size); }).kind() == ErrorKind::invalid_image);
  }
}

TEST_CASE("a file that is not a whole ELF file is refused by name") {
  const test::ScratchFolder folder;
  CHECK(error_of([&] { ElfFile(folder / "missing"); }).kind() == ErrorKind::not_found);
  CHECK_THAT(error_of([&] { ElfFile(built_file("fatbin/sample.ptx")); }).what(),
             ContainsSubstring("sample.ptx is not an ELF file"));
  write_file(folder / "half.so", sample("libsample.so").substr(0, 5000));
  CHECK_THAT(error_of([&] { ElfFile(folder / "half.so").fatbinaries(); }).what(),
             ContainsSubstring("half.so is a damaged ELF file"));
}

}  // namespace cuvee::fatbin
