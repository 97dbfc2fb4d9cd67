#include "loader/compilers.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>

#include "loader/compiler_library.h"
#include "loader/own_files.h"
#include "loader/symbol_table.h"

namespace cuvee::loader {
namespace {

constexpr std::size_t kMaxLibraries = 8;
constexpr std::size_t kFunctions = kCompilerFunctions.size();

// The dynamic linker's lock is held while these change.
std::array<const link_map*, kMaxLibraries> owners;
std::array<CompilerLibrary, kMaxLibraries> libraries;

using Word = std::uintptr_t;
using Stub = int (*)(Word, Word, Word, Word, Word);

// The layer is loaded by the first call, because no library can be opened from within the dynamic linker. It goes into
// the program's namespace, to share its C library.
[[gnu::noinline]] int call_layer(Word a, Word b, Word c, Word d, Word e, std::size_t stub) {
  const CompilerLibrary& library = libraries[stub / kFunctions];
  const std::size_t function = stub % kFunctions;
  char name[64];
  const std::string_view original = kCompilerFunctions[function].name;
  std::snprintf(name, sizeof name, "cuvee_%.*s", static_cast<int>(original.size()), original.data());
  void* layer = dlmopen(LM_ID_BASE, own_files().compiler_layer, RTLD_NOW);
  if (void* replacement = layer != nullptr ? dlsym(layer, name) : nullptr) {
    using Replacement = int (*)(const CompilerLibrary&, Word, Word, Word, Word, Word);
    return reinterpret_cast<Replacement>(replacement)(library, a, b, c, d, e);
  }
  std::fprintf(stderr, "cuvee: %s. Install cuvee again.\n", dlerror());
  return reinterpret_cast<Stub>(library.originals[function])(a, b, c, d, e);
}

// One for each function of each library, because its address is all that tells which was called.
constexpr auto kStubs = []<std::size_t... stub>(std::index_sequence<stub...>) {
  return std::array{Stub{[](Word a, Word b, Word c, Word d, Word e) { return call_layer(a, b, c, d, e, stub); }}...};
}(std::make_index_sequence<kMaxLibraries * kFunctions>());

// nvJitLink exports each function under a name for each release so far, such as __nvJitLinkCreate_12_4.
std::string_view without_release(std::string_view name) {
  if (!name.starts_with("__")) return name;
  name.remove_prefix(2);
  return {name.data(), std::min(name.size(), name.find('_'))};
}

}  // namespace

void put_layer_over(const link_map& library) {
  const SymbolTable table(library);
  const std::size_t slot = std::ranges::find(owners, nullptr) - owners.begin();
  if (slot == kMaxLibraries || table.symbols().empty()) {
    std::fprintf(stderr, "cuvee: the cubins that %s makes will not run: %s.\n", library.l_name,
                 slot == kMaxLibraries ? "too many such libraries are loaded" : "its symbols cannot be changed");
    return;
  }
  libraries[slot] = {};
  std::array<const char*, kFunctions> chosen{};
  for (Elf64_Sym& symbol : table.symbols()) {
    const std::string_view name = table.name(symbol);
    const std::size_t function = index_of(without_release(name));
    if (symbol.st_shndx == SHN_UNDEF || function == kFunctions) continue;
    owners[slot] = &library;
    // The newest release's name stands for all. The plain name, where there is one, sorts last and is that too.
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a symbol's name ends in a NUL.
    const char* text = name.data();
    if (chosen[function] == nullptr || strverscmp(text, chosen[function]) > 0) {
      chosen[function] = text;
      libraries[slot].originals[function] = table.address(symbol);
    }
    if (kCompilerFunctions[function].is_replaced) {
      table.set_address(symbol, reinterpret_cast<void*>(kStubs[slot * kFunctions + function]));
    }
  }
}

void forget(const link_map& library) { std::ranges::replace(owners, &library, nullptr); }

}  // namespace cuvee::loader
