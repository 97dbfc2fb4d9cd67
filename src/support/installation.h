#pragma once

#include <filesystem>
#include <string_view>

namespace cuvee {

// Where one of cuvee's private files is: beside this program or library, or else in PREFIX/lib/cuvee.
std::filesystem::path installed_file(std::string_view name);

}  // namespace cuvee
