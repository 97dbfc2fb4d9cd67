#include "fatbin/search.h"

#include <elf.h>

#include <algorithm>

#include "fatbin/container.h"
#include "fatbin/elf_sections.h"
#include "fatbin/layout.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// Empty if the magic number at the start is there by chance.
std::string_view sound_fatbinary(std::string_view bytes) {
  try {
    return read_entries(bytes).empty() ? "" : first_fatbinary(bytes);
  } catch (const Error&) {
    return {};
  }
}

bool is_text(char byte) { return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t'; }

// Only comments come before `.version`. Other text there is the end of a neighbour that has no NUL.
std::size_t start_of_ptx(std::string_view bytes, std::size_t version) {
  std::size_t start = version;
  while (start > 0 && is_text(bytes[start - 1])) --start;
  const std::string_view before = bytes.substr(start, version - start);
  const std::size_t first = before.find_first_not_of(" \t\r\n");
  if (first == kNone || before[first] == '/') return start;
  return start + std::min(before.find("//"), before.size());
}

// Likewise at the end, where only directives and comments come after the last function.
std::string_view without_neighbour(std::string_view text) {
  const std::size_t brace = text.rfind("\n}");
  const std::size_t next = brace == kNone ? kNone : text.find_first_not_of(" \t\r\n;", brace + 2);
  return next == kNone || text[next] == '.' || text[next] == '/' ? text : text.substr(0, next);
}

void search_for_ptx(std::string_view bytes, std::vector<std::string_view>& found) {
  constexpr std::string_view kVersion = ".version ";
  for (std::size_t version = 0; (version = bytes.find(kVersion)) != kNone;) {
    const std::size_t start = start_of_ptx(bytes, version);
    std::size_t end = version + kVersion.size();
    while (end < bytes.size() && is_text(bytes[end])) ++end;
    const std::string_view text = bytes.substr(start, end - start);
    if (text.find(".target ") != kNone && text.find(".entry ") != kNone) found.push_back(without_neighbour(text));
    bytes.remove_prefix(end);
  }
}

}  // namespace

Embedded search_data(std::string_view bytes) {
  Embedded found;
  std::size_t done = 0;
  for (std::size_t start = 0; (start = bytes.find(kMagic, start)) != kNone;) {
    const std::string_view fatbinary = sound_fatbinary(bytes.substr(start));
    if (fatbinary.empty()) {
      ++start;
      continue;
    }
    search_for_ptx(bytes.substr(done, start - done), found.ptx);
    found.fatbinaries.push_back(fatbinary);
    done = start += fatbinary.size();
  }
  search_for_ptx(bytes.substr(done), found.ptx);
  return found;
}

std::vector<std::string> kernels_in_cubin(std::string_view cubin) {
  constexpr unsigned kEntry = 0x10;  // in st_other; cuobjdump calls it STO_ENTRY
  const std::vector<std::string_view> tables = find_sections(cubin, ".symtab");
  const std::vector<std::string_view> texts = find_sections(cubin, ".strtab");
  std::vector<std::string> names;
  if (tables.empty() || texts.empty()) return names;
  Elf64_Sym symbol;
  for (std::string_view rest = tables.front(); rest.size() >= sizeof symbol; rest.remove_prefix(sizeof symbol)) {
    rest.copy(reinterpret_cast<char*>(&symbol), sizeof symbol);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || (symbol.st_other & kEntry) == 0 || symbol.st_shndx == SHN_UNDEF)
      continue;
    if (symbol.st_name >= texts.front().size()) fail(ErrorKind::invalid_image, "the ELF file is damaged.");
    const std::string_view name = texts.front().substr(symbol.st_name);
    names.emplace_back(name.substr(0, name.find('\0')));
  }
  return names;
}

}  // namespace cuvee::fatbin
