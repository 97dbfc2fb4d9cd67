#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/kernel_layout.h"

namespace cuvee::codegen {

// What a code object's metadata and symbols say.
struct CodeObjectInfo {
  struct Variable {
    std::string name;
    std::uint64_t size = 0;
    std::uint32_t alignment = 1;
    bool read_only = false;
  };

  std::string processor;  // such as gfx1100
  std::vector<KernelLayout> kernels;
  std::vector<Variable> variables;
  std::vector<std::string> undefined_symbols;
};

struct FunctionCode {
  std::string name;
  std::string_view bytes;  // within the code object
};

// Each throws ErrorKind::invalid_image.
CodeObjectInfo read_code_object(std::string_view bytes);
std::vector<FunctionCode> read_functions(std::string_view bytes);

}  // namespace cuvee::codegen
