#include "gpu-sim/kfd/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "support/error.h"

namespace cuvee::sim {
namespace {

std::uintptr_t page_of(std::uintptr_t address) { return address & ~std::uintptr_t(getpagesize() - 1); }

std::uintptr_t dynamic_value(const link_map& library, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// glibc has usually added the load address to these entries already.
template <class T>
const T* dynamic_table(const link_map& library, Elf64_Sxword tag) {
  const std::uintptr_t value = dynamic_value(library, tag);
  return reinterpret_cast<const T*>(value < library.l_addr ? value + library.l_addr : value);
}

// Lifts the protection that the dynamic linker put on a library's relocated data, for as long as it lives.
class WritableRelro {
 public:
  explicit WritableRelro(const link_map& library) : library_(library) {
    dl_iterate_phdr(find_pages, this);
    if (protect(PROT_READ | PROT_WRITE) != 0) {
      fail(ErrorKind::system, "cannot write to the imports of {}: {}", library.l_name, std::strerror(errno));
    }
  }
  WritableRelro(const WritableRelro&) = delete;
  ~WritableRelro() { protect(PROT_READ); }

 private:
  static int find_pages(dl_phdr_info* info, std::size_t, void* data) {
    auto& self = *static_cast<WritableRelro*>(data);
    if (info->dlpi_addr != self.library_.l_addr) return 0;
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type != PT_GNU_RELRO) continue;
      self.begin_ = page_of(info->dlpi_addr + segment.p_vaddr);
      self.end_ = page_of(info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    return 1;
  }

  int protect(int protection) const {
    return begin_ == end_ ? 0 : mprotect(reinterpret_cast<void*>(begin_), end_ - begin_, protection);
  }

  const link_map& library_;
  std::uintptr_t begin_ = 0, end_ = 0;
};

}  // namespace

void redirect_imports(void* library, std::span<const Redirection> redirections) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    fail(ErrorKind::system, "cannot inspect ROCr: {}", dlerror());
  }
  const auto* symbols = dynamic_table<Elf64_Sym>(*map, DT_SYMTAB);
  const auto* names = dynamic_table<char>(*map, DT_STRTAB);
  const WritableRelro writable(*map);

  // A library built with -fno-plt has its imports among the ordinary relocations.
  for (const auto& [table, size] : {std::pair{DT_RELA, DT_RELASZ}, std::pair{DT_JMPREL, DT_PLTRELSZ}}) {
    const std::span relocations(dynamic_table<Elf64_Rela>(*map, table), dynamic_value(*map, size) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : relocations) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT) continue;
      const std::string_view name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      const auto found = std::ranges::find(redirections, name, &Redirection::symbol);
      if (found == redirections.end()) continue;
      *reinterpret_cast<void**>(map->l_addr + relocation.r_offset) = found->replacement;
    }
  }
}

}  // namespace cuvee::sim
