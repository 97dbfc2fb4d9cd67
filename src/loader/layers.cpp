#include "loader/layers.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <utility>

#include "loader/layered_library.h"
#include "loader/own_files.h"
#include "loader/symbol_table.h"

namespace cuvee::loader {
namespace {

constexpr std::size_t kMaxLibraries = 12;
constexpr std::size_t kFunctions = kLayeredFunctions.size();

// The dynamic linker's lock is held while these change.
std::array<const link_map*, kMaxLibraries> owners;
std::array<LayeredLibrary, kMaxLibraries> libraries;

// A call's first six arguments come in registers, and the rest on the stack, where this structure lies too. What is
// read beyond a function's own arguments is its caller's frame, and is ignored.
using Word = std::uintptr_t;
using Rest = std::array<Word, 18>;
using Stub = int (*)(Word, Word, Word, Word, Word, Word, Rest);
using Replacement = int (*)(const LayeredLibrary&, Word, Word, Word, Word, Word, Word, Rest);

std::array<std::atomic<void*>, kFunctions> replacements;

// A layer is loaded by the first call, because no library can be opened from within the dynamic linker. It goes into
// the program's namespace, to share its C library.
void* find_replacement(std::size_t function) {
  char name[64];
  const std::string_view original = kLayeredFunctions[function].name;
  std::snprintf(name, sizeof name, "cuvee_%.*s", static_cast<int>(original.size()), original.data());
  const char* file = original.starts_with("cublas") ? own_files().cublas_layer : own_files().compiler_layer;
  void* layer = dlmopen(LM_ID_BASE, file, RTLD_NOW);
  void* replacement = layer != nullptr ? dlsym(layer, name) : nullptr;
  if (replacement == nullptr) std::fprintf(stderr, "cuvee: %s. Install cuvee again.\n", dlerror());
  return replacement;
}

[[gnu::noinline]] int call_layer(Word a, Word b, Word c, Word d, Word e, Word f, const Rest& rest, std::size_t stub) {
  const LayeredLibrary& library = libraries[stub / kFunctions];
  const std::size_t function = stub % kFunctions;
  if (replacements[function] == nullptr) replacements[function] = find_replacement(function);
  const auto replacement = reinterpret_cast<Replacement>(replacements[function].load());
  const int status = replacement != nullptr ? replacement(library, a, b, c, d, e, f, rest) : kDeclined;
  return status != kDeclined ? status : reinterpret_cast<Stub>(library.originals[function])(a, b, c, d, e, f, rest);
}

// One for each function of each library, because its address is all that tells which was called.
constexpr auto kStubs = []<std::size_t... stub>(std::index_sequence<stub...>) {
  return std::array<Stub, sizeof...(stub)>{[](Word a, Word b, Word c, Word d, Word e, Word f, Rest rest) {
    return call_layer(a, b, c, d, e, f, rest, stub);
  }...};
}(std::make_index_sequence<kMaxLibraries * kFunctions>());

// nvJitLink exports each function under a name for each release so far, such as __nvJitLinkCreate_12_4.
std::string_view without_release(std::string_view name) {
  if (!name.starts_with("__")) return name;
  name.remove_prefix(2);
  name.remove_suffix(name.size() - std::min(name.size(), name.find('_')));
  return name;
}

}  // namespace

bool is_replaced(std::string_view symbol) {
  const std::size_t function = index_of(without_release(symbol));
  return function != kFunctions && kLayeredFunctions[function].is_replaced;
}

void* stub_for(const link_map& library, std::string_view symbol) {
  const std::size_t slot = std::ranges::find(owners, &library) - owners.begin();
  if (slot == kMaxLibraries || !is_replaced(symbol)) return nullptr;
  const std::size_t function = index_of(without_release(symbol));
  if (libraries[slot].originals[function] == nullptr) return nullptr;
  return reinterpret_cast<void*>(kStubs[slot * kFunctions + function]);
}

bool put_layer_over(const link_map& library) {
  const SymbolTable table(library);
  const auto is_moved = [&](const Elf64_Sym& symbol) {
    return is_replaced(table.name(symbol)) && table.is_moved(symbol);
  };
  if (std::ranges::any_of(table.symbols(), is_moved)) return false;
  const std::size_t slot = std::ranges::find(owners, nullptr) - owners.begin();
  if (slot == kMaxLibraries || table.symbols().empty()) {
    std::fprintf(stderr, "cuvee: some functions of %s will fail: %s.\n", library.l_name,
                 slot == kMaxLibraries ? "too many such libraries are loaded" : "its symbols cannot be changed");
    return false;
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
    if (void* stub = stub_for(library, name)) table.set_address(symbol, stub);
  }
  return owners[slot] != nullptr;
}

void forget(const link_map& library) { std::ranges::replace(owners, &library, nullptr); }

}  // namespace cuvee::loader
