// Without `cuvee run` there is no LD_AUDIT, and libcuda opens this library instead. It can still put the layers over
// the libraries that are loaded by then, but must also correct what the dynamic linker has already bound to them.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

#include "loader/dynamic_section.h"
#include "loader/layered_library.h"
#include "loader/layers.h"
#include "loader/own_files.h"

namespace cuvee::loader {
namespace {

std::uintptr_t page_of(std::uintptr_t address) { return address - address % getpagesize(); }

// Whether the dynamic linker made this page read-only after it had relocated it.
bool is_sealed(std::uintptr_t page) {
  const auto seals = [](dl_phdr_info* file, std::size_t, void* data) {
    const auto page = reinterpret_cast<std::uintptr_t>(data);
    for (const Elf64_Phdr& segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
      const std::uintptr_t start = file->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO && page_of(start) <= page && page < page_of(start + segment.p_memsz)) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(seals, reinterpret_cast<void*>(page)) != 0;
}

void rebind(void** binding, std::string_view name) {
  Dl_info info;
  link_map* provider = nullptr;
  if (dladdr1(*binding, &info, reinterpret_cast<void**>(&provider), RTLD_DL_LINKMAP) == 0) return;
  void* stub = stub_for(*provider, name);
  if (stub == nullptr) return;
  const std::uintptr_t page = page_of(reinterpret_cast<std::uintptr_t>(binding));
  const bool sealed = is_sealed(page);
  if (sealed && mprotect(reinterpret_cast<void*>(page), 1, PROT_READ | PROT_WRITE) != 0) return;
  *binding = stub;
  if (sealed) mprotect(reinterpret_cast<void*>(page), 1, PROT_READ);
}

// A lazy binding that has not been used yet is left alone, and will find the changed symbol.
void rebind_imports(const link_map& file) {
  const auto* symbols = dynamic_table<Elf64_Sym>(file, DT_SYMTAB);
  const auto* names = dynamic_table<char>(file, DT_STRTAB);
  for (const auto& [table, size] : {std::pair{DT_RELA, DT_RELASZ}, std::pair{DT_JMPREL, DT_PLTRELSZ}}) {
    const std::span all(dynamic_table<Elf64_Rela>(file, table), dynamic_value(file, size) / sizeof(Elf64_Rela));
    // Most relocations need no symbol, and the linker has put those first.
    for (const Elf64_Rela& relocation : all.subspan(table == DT_RELA ? dynamic_value(file, DT_RELACOUNT) : 0)) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT && type != R_X86_64_64) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx == SHN_UNDEF && is_replaced(names + symbol.st_name)) {
        rebind(reinterpret_cast<void**>(file.l_addr + relocation.r_offset), names + symbol.st_name);
      }
    }
  }
}

}  // namespace

// For a constructor to call, so that no other thread loads a library meanwhile.
extern "C" [[gnu::visibility("default")]] void cuvee_start_late(const link_map* first) {
  if (!find_own_files()) return;
  bool changed = false;
  for (const link_map* file = first; file != nullptr; file = file->l_next) {
    if (has_layer(file->l_name)) changed |= put_layer_over(*file);
  }
  for (const link_map* file = first; changed && file != nullptr; file = file->l_next) rebind_imports(*file);
}

}  // namespace cuvee::loader
