#pragma once

#include <span>
#include <string>

namespace cuvee::codegen {

// A loadable code object from relocatable ones. Variables that none of them defines are left to the HSA loader.
std::string link(std::span<const std::string> relocatables);

}  // namespace cuvee::codegen
