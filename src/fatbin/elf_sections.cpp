#include "fatbin/elf_sections.h"

#include <elf.h>

#include <cstring>

#include "support/error.h"

namespace cuvee::fatbin {
namespace {

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail(ErrorKind::invalid_image, "the ELF file is damaged.");
  return bytes.substr(offset, size);
}

template <class T>
T load(std::string_view bytes, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, &slice(bytes, offset, sizeof value).front(), sizeof value);
  return value;
}

}  // namespace

std::vector<std::string_view> find_sections(std::string_view elf, std::string_view name) {
  const auto header = load<Elf64_Ehdr>(elf);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shoff == 0) return {};
  const auto section = [&](std::uint64_t index) {
    return load<Elf64_Shdr>(elf, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return slice(elf, of.sh_offset, of.sh_size); };
  // Numbers that do not fit in the header are in the first section.
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  const std::string_view names =
      contents(section(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : section(0).sh_link));
  std::vector<std::string_view> found;
  for (std::uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr candidate = section(index);
    const std::string_view rest = slice(names, candidate.sh_name, names.size() - candidate.sh_name);
    if (rest.substr(0, rest.find('\0')) == name) found.push_back(contents(candidate));
  }
  return found;
}

}  // namespace cuvee::fatbin
