#pragma once

#include <string_view>

namespace cuvee::commands {

enum class Support {
  replaced,  // cuvee has its own
  works,
  untested,
  missing,
};

// What docs/libraries.md and docs/compatibility.md say of one of NVIDIA's libraries.
struct NvidiaLibrary {
  const char* pattern;  // of its file's name
  Support support;
  std::string_view note;
  bool has_kernels = false;
  const char* layer = nullptr;  // cuvee's file with more kernels for it
};

// Null for any other library.
const NvidiaLibrary* find_nvidia_library(std::string_view path);

}  // namespace cuvee::commands
