#include "fatbin/elf_file.h"

#include <fcntl.h>
#include <gelf.h>

#include <cerrno>
#include <cstring>

#include "fatbin/container.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace cuvee::fatbin {

void ElfFile::Close::operator()(Elf* elf) const { elf_end(elf); }

ElfFile::ElfFile(const std::filesystem::path& path) : path_(path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    const int cause = errno;
    fail(cause == ENOENT ? ErrorKind::not_found : ErrorKind::system, "cannot read {}: {}", path.string(),
         std::strerror(cause));
  }
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  if (!elf_ || elf_kind(elf_.get()) != ELF_K_ELF) {
    fail(ErrorKind::invalid_image, "{} is not an ELF file.", path.string());
  }
  // Lets go of the descriptor, after reading the file if it could not be mapped.
  if (elf_cntl(elf_.get(), ELF_C_FDREAD) != 0) damaged();
}

void ElfFile::damaged() const { fail(ErrorKind::invalid_image, "{} is a damaged ELF file.", path_.string()); }

std::vector<std::string_view> ElfFile::fatbinaries() const {
  // libelf takes a section table that lies past the end of the file for an empty one.
  GElf_Ehdr file_header;
  std::size_t count = 0;
  std::size_t names = 0;
  if (gelf_getehdr(elf_.get(), &file_header) == nullptr || elf_getshdrnum(elf_.get(), &count) != 0 ||
      count < file_header.e_shnum || elf_getshdrstrndx(elf_.get(), &names) != 0) {
    damaged();
  }

  std::vector<std::string_view> found;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) damaged();
    const char* name = elf_strptr(elf_.get(), names, header.sh_name);
    if (name == nullptr) damaged();
    // The second holds the objects of -rdc=true.
    if (name != std::string_view(".nv_fatbin") && name != std::string_view("__nv_relfatbin")) continue;
    if (header.sh_type == SHT_NOBITS || header.sh_size == 0) continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data == nullptr) damaged();
    const auto more = split_fatbinaries({static_cast<const char*>(data->d_buf), data->d_size});
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

}  // namespace cuvee::fatbin
