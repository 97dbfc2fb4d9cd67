#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fatbin/elf_file.h"
#include "jit/image.h"

namespace cuvee::commands {

enum class FileKind { program, library, object, fatbinary, cubin, code_object, ptx };

std::string_view name_of(FileKind kind);

// As a program would hand it to the driver.
struct FoundModule {
  jit::Image image;
  std::vector<std::vector<fatbin::Entry>> fatbinaries;  // what each holds: several with -rdc=true, and none for text
  bool is_guess = false;                                // a string among a program's data that looks like PTX
};

// A file that may hold kernels. It is only ever read.
class CudaFile {
 public:
  // Throws one line for a file that is missing or of another kind.
  explicit CudaFile(std::filesystem::path path);
  CudaFile(const CudaFile&) = delete;

  // By its first bytes or, for PTX, its name. Empty for any other file, and for one that cannot be read.
  static std::optional<FileKind> recognise(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  FileKind kind() const { return kind_; }
  const fatbin::Linkage& linkage() const { return linkage_; }
  std::vector<std::string_view> constants() const {
    return elf_ ? elf_->data(".rodata") : std::vector<std::string_view>();
  }

  // They refer to this object's bytes.
  std::vector<FoundModule> modules() const;

 private:
  std::filesystem::path path_;
  FileKind kind_;
  std::optional<fatbin::ElfFile> elf_;
  std::string bytes_;  // of any other kind
  fatbin::Linkage linkage_;
};

bool is_assembly(const std::filesystem::path& path, std::string_view bytes);

// Throws one line for CUDA source, AMDGPU assembly or LLVM IR, with what to do with it.
void refuse_other_text(const std::filesystem::path& path, std::string_view bytes);

// Throws one line if there is nothing at `path`, with what may have been meant.
void require_existing(const std::filesystem::path& path);

}  // namespace cuvee::commands
