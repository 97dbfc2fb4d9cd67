#pragma once

#include <span>
#include <string>

#include "ptx-parser/module.h"

namespace cuvee::worker {

// The text of one module that holds all the parts, as a linker would join them. What no part defines stays .extern,
// and fails only the kernels that use it. Throws ErrorKind::invalid_ptx if two parts define a name and neither is weak.
std::string link_ptx(std::span<const ptx::Module> parts);

}  // namespace cuvee::worker
