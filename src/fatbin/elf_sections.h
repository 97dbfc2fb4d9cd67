#pragma once

#include <string_view>
#include <vector>

namespace cuvee::fatbin {

// The contents of the sections of this name, in a 64-bit ELF file in memory. This does without libelf, which a
// program's process need not have. Throws ErrorKind::invalid_image.
std::vector<std::string_view> find_sections(std::string_view elf, std::string_view name);

}  // namespace cuvee::fatbin
