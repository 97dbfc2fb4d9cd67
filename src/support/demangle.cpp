#include "support/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace cuvee {

std::string demangle(const std::string& name) {
  // With -rdc=true, nvcc puts the name of its file before that of a static kernel.
  if (const std::size_t own = name.find("__Z"); name.starts_with("__nv_static_") && own != std::string::npos) {
    return demangle(name.substr(own + 1));
  }
  // The demangler would take a kernel called "f" for the type float.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return text ? text.get() : name;
}

std::string short_name(const std::string& name) {
  std::string text = demangle(name);
  if (!text.ends_with(')')) return text;
  std::size_t end = text.size();
  for (int depth = 0; end > 0 && (depth > 0 || end == text.size());) {
    --end;
    depth += (text[end] == ')') - (text[end] == '(');
  }
  text.resize(end);
  return text.starts_with("void ") ? text.substr(std::string_view("void ").size()) : text;
}

}  // namespace cuvee
