#include "fatbin/host_object.h"

#include <ar.h>
#include <elf.h>

#include <charconv>
#include <cstring>

#include "fatbin/container.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

[[noreturn]] void damaged() { fail(ErrorKind::invalid_image, "the object file or archive is damaged."); }

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) damaged();
  return bytes.substr(offset, size);
}

template <class T>
T load(std::string_view bytes, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, &slice(bytes, offset, sizeof value).front(), sizeof value);
  return value;
}

bool is_object(std::string_view bytes) {
  return bytes.starts_with(ELFMAG) && bytes.size() >= sizeof(Elf64_Ehdr) &&
         load<Elf64_Ehdr>(bytes).e_machine == EM_X86_64;
}

void read_object(std::string_view bytes, std::vector<std::string_view>& found) {
  const auto header = load<Elf64_Ehdr>(bytes);
  if (header.e_shoff == 0) return;
  const auto section = [&](std::uint64_t index) {
    return load<Elf64_Shdr>(bytes, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return slice(bytes, of.sh_offset, of.sh_size); };
  // Numbers that do not fit in the header are in the first section.
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  const std::string_view names =
      contents(section(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : section(0).sh_link));
  for (std::uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr candidate = section(index);
    if (candidate.sh_name >= names.size()) damaged();
    const std::string_view name = names.substr(candidate.sh_name);
    if (name.substr(0, name.find('\0')) != "__nv_relfatbin") continue;
    for (const std::string_view fatbinary : split_fatbinaries(contents(candidate))) found.push_back(fatbinary);
  }
}

void read_archive(std::string_view bytes, std::vector<std::string_view>& found) {
  for (std::uint64_t offset = SARMAG; offset < bytes.size();) {
    const auto header = load<ar_hdr>(bytes, offset);
    std::uint64_t size = 0;
    if (std::from_chars(std::begin(header.ar_size), std::end(header.ar_size), size).ec != std::errc()) damaged();
    const std::string_view member = slice(bytes, offset + sizeof header, size);
    if (is_object(member)) read_object(member, found);
    offset += sizeof header + size + size % 2;
  }
}

}  // namespace

bool is_host_object(std::string_view bytes) { return bytes.starts_with(ARMAG) || is_object(bytes); }

std::vector<std::string_view> linkable_fatbinaries(std::string_view bytes) {
  std::vector<std::string_view> found;
  if (!is_host_object(bytes)) fail(ErrorKind::invalid_image, "it is neither an object file nor an archive.");
  (bytes.starts_with(ARMAG) ? read_archive : read_object)(bytes, found);
  return found;
}

}  // namespace cuvee::fatbin
