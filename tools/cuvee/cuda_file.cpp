#include "cuvee/cuda_file.h"

#include <ar.h>
#include <elf.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "fatbin/search.h"
#include "support/error.h"
#include "support/files.h"
#include "support/nearest.h"
#include "support/settings.h"

namespace cuvee::commands {
namespace {

namespace fs = std::filesystem;

std::string first_bytes(const fs::path& path) {
  std::string bytes(sizeof(Elf64_Ehdr), '\0');
  std::error_code error;
  if (is_regular_file(path, error)) std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// Where a user is likely to have had another file in mind.
void refuse_other_kinds(const fs::path& path) {
  const auto refuse = [&](std::string_view what) { fail(ErrorKind::invalid_image, "{} is {}.", path.string(), what); };
  if (is_directory(path)) refuse("a folder. Give a program, a library, a fatbinary or PTX");
  if (!is_regular_file(path)) refuse("not a regular file");
  const std::string start = first_bytes(path);
  if (start.starts_with("#!") || path.extension() == ".py") {
    refuse("a script. Give the program that it starts, or the library that has its kernels");
  }
  if (start.starts_with(ARMAG)) refuse("an archive. Give a program that is linked with it");
  if (start.starts_with("MZ") || start.starts_with(ELFMAG))
    refuse("not for 64-bit x86 Linux, the only system that cuvee runs on");
}

FoundModule module_of(const fatbin::Wrapper& wrapper, const fs::path& path) {
  FoundModule module{jit::Image::borrow(wrapper, path.filename(), settings().compute_capability)};
  module.fatbinaries.push_back(fatbin::read_entries(wrapper.fatbinary));
  for (const std::string_view object : wrapper.objects) module.fatbinaries.push_back(fatbin::read_entries(object));
  return module;
}

std::vector<FoundModule> modules_in(const fatbin::ElfFile& elf, const fs::path& path) {
  std::vector<FoundModule> modules;
  for (const fatbin::Wrapper& wrapper : elf.modules()) modules.push_back(module_of(wrapper, path));
  for (const std::string_view data : elf.data()) {
    const fatbin::Embedded embedded = fatbin::search_data(data);
    for (const std::string_view fatbinary : embedded.fatbinaries) modules.push_back(module_of({fatbinary}, path));
    for (const std::string_view text : embedded.ptx) {
      modules.push_back({.image = jit::Image::from_bytes(std::string(text), path.filename(), 0), .is_guess = true});
    }
  }
  return modules;
}

}  // namespace

std::string_view name_of(FileKind kind) {
  constexpr std::string_view kNames[] = {"program", "library",     "object file", "fatbinary",
                                         "cubin",   "code object", "PTX"};
  return kNames[static_cast<int>(kind)];
}

bool is_assembly(const fs::path& path, std::string_view bytes) {
  if (bytes.starts_with(ELFMAG) || fatbin::is_fatbinary(bytes) || path.extension() == ".ptx") return false;
  const auto mentions = [&](std::string_view word) { return bytes.find(word) != std::string_view::npos; };
  return mentions(".amdgcn_target") || mentions(".amdhsa_kernel") || mentions("s_endpgm");
}

void refuse_other_text(const fs::path& path, std::string_view bytes) {
  const auto refuse = [&](std::string_view what) { fail(ErrorKind::invalid_image, "{} is {}.", path.string(), what); };
  if (path.extension() == ".cu") refuse("CUDA source. Build it with nvcc first");
  if (path.extension() == ".ll") refuse("LLVM IR. If it is a kernel's dump, run its program with CUVEE_REPLACE_DIR");
  if (is_assembly(path, bytes)) refuse("AMDGPU assembly. Make a code object of it first, with `cuvee compile`");
}

void require_existing(const fs::path& path) {
  std::error_code error;
  if (exists(status(path, error))) return;
  std::string advice;
  const char* folders = std::getenv("PATH");
  std::istringstream list(folders != nullptr && !path.has_parent_path() && !path.empty() ? folders : "");
  for (std::string folder; advice.empty() && std::getline(list, folder, ':');) {
    if (access((folder / path).c_str(), X_OK) == 0)
      advice = cuvee::format(" Did you mean {}?", (folder / path).string());
  }
  std::vector<std::string> neighbours;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator("." / path.parent_path(), no_folder)) {
    if (entry.path().filename() != path.filename()) neighbours.push_back(entry.path().filename());
  }
  if (const std::optional<std::string> name = nearest(path.filename().native(), neighbours); name && advice.empty()) {
    advice = cuvee::format(" Did you mean {}?", (path.parent_path() / *name).string());
  }
  fail(ErrorKind::not_found, "cannot read {}: {}.{}", path.string(), error.message(), advice);
}

std::optional<FileKind> CudaFile::recognise(const fs::path& path) {
  const std::string start = first_bytes(path);
  if (fatbin::is_fatbinary(start)) return FileKind::fatbinary;
  if (!start.starts_with(ELFMAG)) {
    return path.extension() == ".ptx" && start.front() != '\0' ? std::optional(FileKind::ptx) : std::nullopt;
  }
  Elf64_Ehdr header;
  start.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.e_machine == EM_CUDA) return FileKind::cubin;
  if (header.e_machine == EM_AMDGPU) return FileKind::code_object;
  if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64) return {};
  return header.e_type == ET_REL ? FileKind::object : header.e_type == ET_EXEC ? FileKind::program : FileKind::library;
}

CudaFile::CudaFile(fs::path path) : path_(std::move(path)) {
  require_existing(path_);
  const std::optional<FileKind> known = recognise(path_);
  if (!known) refuse_other_kinds(path_);
  kind_ = known.value_or(FileKind::ptx);
  if (kind_ > FileKind::object) {
    bytes_ = jit::read_module_file(path_);
    if (!known) refuse_other_text(path_, bytes_);
    return;
  }
  linkage_ = elf_.emplace(path_).linkage();
  if (linkage_.is_program) kind_ = FileKind::program;
}

std::vector<FoundModule> CudaFile::modules() const {
  try {
    if (elf_) return modules_in(*elf_, path_);
    if (kind_ == FileKind::fatbinary) return {module_of({bytes_}, path_)};
    FoundModule module{jit::Image::from_bytes(bytes_, path_, settings().compute_capability)};
    if (kind_ == FileKind::cubin) module.fatbinaries = {{fatbin::cubin_entry(bytes_)}};
    return {module};
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path_.native())) throw;
    fail(error.kind(), "cannot read {}: {}", path_.string(), error.what());
  }
}

}  // namespace cuvee::commands
