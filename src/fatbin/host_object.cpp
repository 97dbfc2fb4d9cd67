#include "fatbin/host_object.h"

#include <ar.h>
#include <elf.h>

#include <charconv>

#include "fatbin/container.h"
#include "fatbin/elf_sections.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

bool is_object(std::string_view bytes) {
  Elf64_Ehdr header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return bytes.starts_with(ELFMAG) && header.e_machine == EM_X86_64;
}

void read_object(std::string_view bytes, std::vector<std::string_view>& found) {
  for (const std::string_view section : find_sections(bytes, "__nv_relfatbin")) {
    for (const std::string_view fatbinary : split_fatbinaries(section)) found.push_back(fatbinary);
  }
}

void read_archive(std::string_view bytes, std::vector<std::string_view>& found) {
  for (bytes.remove_prefix(SARMAG); !bytes.empty();) {
    ar_hdr header{};
    std::size_t size = 0;
    if (bytes.copy(reinterpret_cast<char*>(&header), sizeof header) < sizeof header ||
        std::from_chars(std::begin(header.ar_size), std::end(header.ar_size), size).ec != std::errc() ||
        size > bytes.size() - sizeof header) {
      fail(ErrorKind::invalid_image, "the archive is damaged.");
    }
    const std::string_view member = bytes.substr(sizeof header, size);
    if (is_object(member)) read_object(member, found);
    bytes.remove_prefix(std::min(sizeof header + size + size % 2, bytes.size()));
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
