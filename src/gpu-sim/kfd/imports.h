#pragma once

#include <span>
#include <string_view>

namespace cuvee::sim {

struct Redirection {
  std::string_view symbol;
  void* replacement;
};

template <class Function>
Redirection redirect(std::string_view symbol, Function* replacement) {
  return {symbol, reinterpret_cast<void*>(replacement)};
}

// Makes one loaded library call these replacements, by rewriting its global offset table. The rest of the process
// keeps the real functions. `library` is a handle from dlopen.
void redirect_imports(void* library, std::span<const Redirection> redirections);

}  // namespace cuvee::sim
