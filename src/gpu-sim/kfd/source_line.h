#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cuvee::sim {

// `rocr` is the library's handle. It keeps a list of the loaded code objects for debuggers.
void find_code_objects_of(void* rocr);

// FILE:LINE of the instruction at this address, if its code object has DWARF lines.
std::optional<std::string> source_line(std::uint64_t pc);

}  // namespace cuvee::sim
