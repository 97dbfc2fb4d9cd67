#include "loader/symbol_table.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "loader/dynamic_section.h"

namespace cuvee::loader {
namespace {

// Only the hash tables tell. In GNU's, the last symbol ends the chain of the highest bucket.
std::size_t count_symbols(const link_map& library) {
  if (const auto* hash = dynamic_table<std::uint32_t>(library, DT_HASH)) return hash[1];
  const auto* hash = dynamic_table<std::uint32_t>(library, DT_GNU_HASH);
  if (hash == nullptr || hash[0] == 0) return 0;
  const std::uint32_t first_hashed = hash[1];
  const std::span buckets(hash + 4 + 2 * hash[2], hash[0]);
  const std::uint32_t* chains = buckets.data() + buckets.size();
  std::uint32_t last = std::ranges::max(buckets);
  if (last < first_hashed) return first_hashed;
  while ((chains[last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

// Of the segment that holds `address`, or 0. A linker puts the headers at a shared library's load address.
int protection_at(Elf64_Addr base, const void* address) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(base);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(base + header->e_phoff), header->e_phnum);
  const Elf64_Addr offset = reinterpret_cast<Elf64_Addr>(address) - base;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
    return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return 0;
}

bool protect(std::span<Elf64_Sym> symbols, int protection) {
  const auto start = reinterpret_cast<std::uintptr_t>(symbols.data());
  const std::uintptr_t lead = start % getpagesize();
  return mprotect(reinterpret_cast<void*>(start - lead), lead + symbols.size_bytes(), protection) == 0;
}

}  // namespace

SymbolTable::SymbolTable(const link_map& library)
    : base_(library.l_addr), names_(dynamic_table<char>(library, DT_STRTAB)) {
  auto* first = dynamic_table<Elf64_Sym>(library, DT_SYMTAB);
  if (base_ == 0 || first == nullptr || names_ == nullptr) return;
  const std::span symbols(first, count_symbols(library));
  protection_ = protection_at(base_, first);
  if (protection_ != 0 && protect(symbols, protection_ | PROT_WRITE)) symbols_ = symbols;
}

bool SymbolTable::is_moved(const Elf64_Sym& symbol) const {
  return symbol.st_shndx != SHN_UNDEF && protection_at(base_, address(symbol)) == 0;
}

SymbolTable::~SymbolTable() {
  if (!symbols_.empty()) protect(symbols_, protection_);
}

}  // namespace cuvee::loader
