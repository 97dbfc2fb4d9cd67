#pragma once

#include <filesystem>
#include <string_view>

namespace cuvee::test {

// Gives bytes to one of the readers: fatbin, elf, ptx, cache or protocol. Returns whether it accepted them. Anything
// but that or a proper refusal ends the process. It writes files in `scratch`.
bool fuzz(std::string_view target, std::string_view bytes, const std::filesystem::path& scratch);

}  // namespace cuvee::test
