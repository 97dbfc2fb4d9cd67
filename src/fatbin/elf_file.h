#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

struct Elf;

namespace cuvee::fatbin {

// A host program, library or object file. It is mapped, so only the pages that are looked at get read.
class ElfFile {
 public:
  // Throws not_found, system or invalid_image.
  explicit ElfFile(const std::filesystem::path& path);

  // The fatbinaries that nvcc embedded, in the file's order. They live as long as this object.
  std::vector<std::string_view> fatbinaries() const;

 private:
  struct Close {
    void operator()(Elf* elf) const;
  };

  [[noreturn]] void damaged() const;

  std::filesystem::path path_;
  std::unique_ptr<Elf, Close> elf_;
};

}  // namespace cuvee::fatbin
