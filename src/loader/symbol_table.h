#pragma once

#include <link.h>

#include <span>
#include <string_view>

namespace cuvee::loader {

// A mapped library's dynamic symbols, writable for as long as this object lives. The dynamic linker reads the table
// whenever it binds a name, so a change reaches calls, function pointers and dlsym alike.
class SymbolTable {
 public:
  explicit SymbolTable(const link_map& library);
  SymbolTable(const SymbolTable&) = delete;
  ~SymbolTable();

  // Empty if the table cannot be found or made writable.
  std::span<Elf64_Sym> symbols() const { return symbols_; }

  std::string_view name(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }
  void* address(const Elf64_Sym& symbol) const { return reinterpret_cast<void*>(base_ + symbol.st_value); }
  void set_address(Elf64_Sym& symbol, void* address) const {
    symbol.st_value = reinterpret_cast<Elf64_Addr>(address) - base_;
  }
  // Whether set_address() was used on it, by any copy of this code.
  bool is_moved(const Elf64_Sym& symbol) const;

 private:
  Elf64_Addr base_;
  const char* names_;
  std::span<Elf64_Sym> symbols_;
  int protection_ = 0;
};

}  // namespace cuvee::loader
