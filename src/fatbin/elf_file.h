#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "fatbin/container.h"

struct Elf;

namespace cuvee::fatbin {

// What the dynamic linker reads.
struct Linkage {
  bool is_program = false;
  std::string_view soname, rpath, runpath;
  std::vector<std::string_view> needed;
  std::vector<std::string_view> imports, exports;  // symbols; an object file's too
};

// A host program, library or object file. It is mapped, so only the pages that are looked at get read. The views that
// it gives live as long as it does.
class ElfFile {
 public:
  // Throws not_found, system or invalid_image.
  explicit ElfFile(const std::filesystem::path& path);

  // The fatbinaries that nvcc embedded, in the file's order.
  std::vector<std::string_view> fatbinaries() const;

  // The same, as the program hands them to the driver: those that -rdc=true links are one module.
  std::vector<Wrapper> modules() const;

  // The other sections of data, where a program may keep kernels that it loads itself. Or only those whose names
  // start with `prefix`.
  std::vector<std::string_view> data(std::string_view prefix = {}) const;

  Linkage linkage() const;

 private:
  struct Close {
    void operator()(Elf* elf) const;
  };

  struct Section;

  [[noreturn]] void damaged() const;
  std::vector<Section> sections() const;
  std::string_view contents(const Section& section) const;
  std::string_view text_at(std::size_t table, std::size_t offset) const;
  std::vector<Wrapper> linked_modules() const;

  std::filesystem::path path_;
  std::unique_ptr<Elf, Close> elf_;
};

}  // namespace cuvee::fatbin
